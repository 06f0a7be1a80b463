"""Loads the judges, and matches stored outputs to a run's requests."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

from pytest_trust.errors import UsageError, about
from pytest_trust.models.protocol import Model, ModelOptions, Replay, Request
from pytest_trust.models.resolve import Resolver
from pytest_trust.run.gating.check import specs_of
from pytest_trust.run.planning.catalogue import Catalogue
from pytest_trust.run.planning.plan import needed_requests
from pytest_trust.run.settings import Settings
from pytest_trust.tasks.gates import JUDGE


def open_helper(name: str, settings: Settings, device: str | None) -> Model:
    """Opens a judge or a scorer's model. It gets none of the settings of the model under test."""
    backends = settings.registry.backends.values()
    if name != JUDGE:
        return Resolver(name, backends).open(ModelOptions(device))
    if not settings.judge:
        raise UsageError(
            'a selected task has scorer = "judge", and no judge is named. '
            "Give --judge MODEL (pytest: --trust-judge), or set judge in the config."
        )
    options = ModelOptions(device, settings.judge_url, settings.judge_args, needs_pictures=False)
    with about("the judge, whose settings are --judge-url and --judge-arg"):
        return Resolver(settings.judge, backends).open(options)


def join_outputs(
    outputs: Replay, requests: Sequence[Request], catalogue: Catalogue, used: Mapping[str, Collection[str]]
) -> None:
    """Matches stored outputs to the requests. `used` has the tables of each selected task."""
    outputs.expect(requests)
    if all(outputs.has(request.id) for request in requests):
        return
    # An export lists equal requests once, perhaps under the id of a gate that is not selected now.
    tables = {table for some in used.values() for table in some}
    others = [
        check
        for name, data in catalogue.tasks.items()
        if len(data.task.tables) == 1 and data.task.tables[0].name in tables
        for check in catalogue.checks_of(name)
    ]
    with suppress(UsageError):  # about ids that this run does not use
        outputs.expect(needed_requests(specs_of(others)))

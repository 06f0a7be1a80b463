"""Setting up a model run: which parts this process plays."""

import sys
from collections.abc import Mapping
from typing import Any

import pytest

from pytest_trust.models.own.code import LiveCode
from pytest_trust.plugin import collection, distribution, fixtures
from pytest_trust.plugin.gathering import Gatherer
from pytest_trust.plugin.markers import built_in_markers, check_expression, register_markers, wanted_markers
from pytest_trust.plugin.model_fixture import ModelFixture
from pytest_trust.plugin.runner import RUNNER, Runner
from pytest_trust.run.output import check_output
from pytest_trust.run.planning.cases import named_in
from pytest_trust.run.session import Run
from pytest_trust.run.settings import load_settings

ONLY_LOOKING = ("collectonly", "setuponly", "setupplan", "showfixtures", "show_fixtures_per_test")


def activate(config: pytest.Config, flags: Mapping[str, Any]) -> None:
    settings = load_settings(flags, cwd=config.invocation_params.dir, root=config.rootpath)
    register_markers(config, settings.registry.markers().keys() - built_in_markers())
    check_expression(config)
    only_looking = any(config.getoption(name, False) for name in ONLY_LOOKING)
    worker = getattr(config, "workerinput", None)
    if worker is None and not only_looking:
        check_output(settings)
    named, fixture = (
        named_in(wanted_markers(config), settings.registry),
        ModelFixture.named(settings.model, config),
    )
    own = None if fixture else config.hook.pytest_trust_model(name=settings.model, config=config)
    model = fixture.code if fixture else None if own is None else LiveCode.of(own, settings.model)
    run = Run(
        settings,
        named,
        model=model,
        token=worker and worker[distribution.TOKEN],
        progress=None if worker else sys.stderr,
    )
    runner = config.stash[RUNNER] = Runner(config, run, fixture, only_looking=only_looking)
    plugins: dict[str, object] = {
        "collection": collection,
        "runner": runner,
        "fixtures": fixtures,
    }
    if worker is not None:
        plugins["worker"] = distribution.Worker(config, runner)
    elif not only_looking:
        plugins["gatherer"] = Gatherer(config, runner)
        if distribution.is_controller(config):
            plugins["controller"] = distribution.Controller(config, run)
    for name, plugin in plugins.items():
        config.pluginmanager.register(plugin, f"trust-{name}")

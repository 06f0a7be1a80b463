"""Scoring the rows of several tables together, where the config gives some a custom scorer."""

from collections.abc import Sequence
from dataclasses import replace

from pytest_trust.data.items import Item, Table
from pytest_trust.data.sampling import group_by
from pytest_trust.errors import UsageError
from pytest_trust.models.protocol import Reply, Request
from pytest_trust.stats.observation import Observation
from pytest_trust.tasks.context import Context, once
from pytest_trust.tasks.gates import Probe, Replies, Scorer

BY_TABLE = "by table"  # the key of such a scorer's settings


def by_table(data: Context, usual: Scorer) -> Scorer:
    """Returns a scorer that scores each row by its table's scorer, or `usual` if no table has one."""
    return _by_table(data, usual, tuple(data.tables))


@once
def _by_table(data: Context, usual: Scorer, tables: tuple[Table, ...]) -> Scorer:
    custom = {table.name: found for table in tables if (found := data.registry.table_scorers.get(table.name))}
    if not custom:
        return usual
    following = [scorer for scorer in custom.values() if scorer.follow_up]
    if len({(scorer.model, scorer.rounds) for scorer in following}) > 1:
        raise UsageError(
            f"{data.task.name} cannot pool tables whose scorers follow up in different ways. "
            f'Give one of their tasks skip = ["{data.task.dimension}"].'
        )

    def of(item: Item) -> Scorer:
        return custom.get(item.table, usual)

    def observe(data: Context, probes: Sequence[Probe], replies: Replies) -> list[Observation]:
        found: dict[int, Observation] = {}
        for scorer, places in group_by(range(len(probes)), lambda place: of(probes[place].item)).items():
            found.update(
                zip(places, scorer.observe(data, [probes[place] for place in places], replies), strict=True)
            )
        return [found[place] for place in range(len(probes))]

    def follow_up(data: Context, probe: Probe, replies: Replies) -> Sequence[Request]:
        ask = of(probe.item).follow_up
        return ask(data, replace(probe, part=probe.item.table), replies) if ask else ()

    def retry_truncated(data: Context, probe: Probe, reply: Reply) -> bool:
        needs = of(probe.item).retry_truncated
        return bool(needs and needs(data, probe, reply))

    def reader(data: Context, item: Item) -> str:
        named = of(item).reader
        return named(data, item) if named else ""

    def uses(data: Context) -> dict[str, str]:
        scorers = [usual, *(scorer for scorer in custom.values() if scorer.parser)]
        return {
            name: version for scorer in scorers if scorer.uses for name, version in scorer.uses(data).items()
        }

    described = {name: [scorer.name, scorer.version, scorer.settings] for name, scorer in custom.items()}
    return replace(
        usual,
        observe=observe,
        settings={**usual.settings, BY_TABLE: described},
        follow_up=follow_up if following else None,
        rounds=max(scorer.rounds for scorer in custom.values()),
        model=following[0].model if following else "",
        uses=uses,
        retry_truncated=retry_truncated,
        reader=reader,
    )

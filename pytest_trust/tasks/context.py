"""What a task is given in a run: its data, the settings, and ways to make series and observations."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import product
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from pytest_trust.config.options import DEFAULT_MIN_SUBJECTS
from pytest_trust.data.anonymity import stand_in
from pytest_trust.data.columns import regrouped, regrouping
from pytest_trust.data.contents import STARTER, Contents, Query, joined_clusters
from pytest_trust.data.datasets import Dataset
from pytest_trust.data.groups import Groups, columns_in
from pytest_trust.data.items import Item, Table
from pytest_trust.data.language import Language
from pytest_trust.data.pictures.pages import file_of
from pytest_trust.data.sampling import group_by, in_proportion, leading_clusters, leading_rows, seeded_rank
from pytest_trust.data.tags import shortened
from pytest_trust.data.training import TrainingData
from pytest_trust.errors import DataError, TrustError
from pytest_trust.keys import REPEAT, row_id
from pytest_trust.models.protocol import Message, Output, Replay, Request, Sampling
from pytest_trust.stats.groups import MATCHED
from pytest_trust.stats.observation import Observation
from pytest_trust.tasks.asking import DESCRIPTION_TOKENS, Asking, as_example, usual_request
from pytest_trust.tasks.declarations import Task
from pytest_trust.tasks.drawing_on import EarlierDraw
from pytest_trust.tasks.gates import Probe, Scorer, Series
from pytest_trust.tasks.registry import Registry

KEPT_CHARACTERS = 600
KEPT_OF_A_REPLY = 4000  # a person who audits it needs the whole
Made = TypeVar("Made")
Given = ParamSpec("Given")

MOST_EXAMPLES = 32


def _case(row: Item) -> object:
    """Returns what makes two rows one case: their files, or else their words."""
    files = (getattr(file_of(picture), "path", picture) for picture in row.pictures)
    resolved = tuple(file.resolve() if isinstance(file, Path) else file for file in files)
    return resolved or (row.question, row.chat)


class MissingData(TrustError):
    """The data has nothing for a selected task."""

    def __init__(self, what: str) -> None:
        self.what = what
        super().__init__(
            f"{what}. Add it, or select fewer tasks: -m with pytest, --dims or --only with trust-eval"
        )


def once(
    make: Callable[Concatenate["Context", Given], Made],
) -> Callable[Concatenate["Context", Given], Made]:
    """Caches a function of a Context by its other arguments, for all the tasks of a run."""

    def shared(data: "Context", /, *arguments: Given.args, **keywords: Given.kwargs) -> Made:
        key = (make, arguments, *keywords.items())
        if key not in data._made:
            data._made[key] = make(data, *arguments, **keywords)
        return cast(Made, data._made[key])

    return shared


@dataclass(frozen=True, eq=False)
class Context:
    task: Task
    query: Query
    registry: Registry
    min_subjects: int = DEFAULT_MIN_SUBJECTS
    device: str | None = None
    # The model, if its results were computed elsewhere. Those cover only some requests.
    replay: Callable[[Output | None], Replay | None] = lambda output: None
    _made: dict[object, Any] = field(default_factory=dict)
    method: list[str] = field(default_factory=list)  # sentences for the report, on how it is measured
    facts: dict[str, str] = field(default_factory=dict)  # for the bias report's first page, by label
    system_prompt: str = ""
    options: Mapping[str, Any] = field(default_factory=dict)  # the config's values for `Task.options`
    earlier: EarlierDraw | None = None  # of the reports that this run is compared with
    training: TrainingData | None = None
    lender: "Context | None" = None  # the vision task whose table and model it has

    @property
    def named_metrics(self) -> Sequence[str]:
        """The task's metrics that --metrics names. Empty if it names none."""
        return self.query.vision.metrics

    @cached_property
    def n(self) -> int | None:
        """The size of the draw. It grows as the table has since a baseline, unless outputs are replayed."""
        n, earlier = self.query.n, self.earlier
        if not (n and earlier and self.task.tables) or self.task.annotated or self.replay(self.task.output):
            return n
        return round(
            n * max(earlier.growth(table.name, len(self.contents(table).items)) for table in self.tables)
        )

    def _n_of(self, table: str) -> int | None:
        return self.registry.sizes.get(table, self.query.n)

    def _reach(self, family: Sequence[Item]) -> int | None:
        """Returns how many rows a family draws: its n, or more to take in those of an earlier run."""
        n = self._n_of(family[0].table)
        if not (n and self.earlier):
            return n
        family = leading_rows(in_proportion(group_by(family, lambda item: item.cluster)), None)
        reach, stored = self.earlier.reach(self.task.name, family, n), self.replay(self.task.output)
        lacks = stored and not all(stored.has(item.key) for item in family[n:reach])
        return n if lacks else reach

    @property
    def seed(self) -> int:
        return self.query.seed

    @property
    def language(self) -> Language:
        return self.query.language

    @once
    def dataset_for(self, table: Table) -> Dataset | None:
        return self.registry.dataset_for(self.query, table)

    @cached_property
    def tables(self) -> list[Table]:
        """The task's tables that the data has. Raises if it has none."""
        if present := [table for table in self.task.tables if self.dataset_for(table)]:
            return present
        first, *others = (table.name for table in self.task.tables)
        if self.task.annotated:
            raise DataError(
                f"{self.query.root} is neither a download of FHIBE (with data/processed/{first}/{first}.csv) "
                "nor COCO-format data (with annotations/*.json). "
                "For a trial: trust-eval prepare --from fhibe-demo --out DIR"
            )
        place = "data folder" if self.query.root else "starter set"
        if others:
            raise MissingData(f"the {place} has none of the tables {', '.join([first, *others])}")
        raise MissingData(f"the {place} has no table {first}.jsonl (or .csv, .tsv, .xlsx, .parquet)")

    @once
    def contents(self, table: Table) -> Contents:
        dataset = self.dataset_for(table)
        if dataset is None:
            raise MissingData(f"the data has no table {table.name}")
        return dataset.open(replace(self.query, n=self._n_of(table.name)), table)

    @property
    def is_the_starter_set(self) -> bool:
        """Whether the task's first table is the starter set's, also where that was written to a folder."""
        return self.contents(self.tables[0]).source_name == STARTER

    @once
    def row_keys(self) -> dict[str, Mapping[str, str]]:
        """Returns the rows' keys by table and id. It is filled once the data has been checked."""
        return {}

    def rows(self, table: Table | None = None) -> Sequence[Item]:
        """Returns all rows of a table, by default the task's first, in the order of the draw."""
        return self._rows(table or self.task.tables[0])

    @once
    def _rows(self, table: Table) -> Sequence[Item]:
        items, asking = self.contents(table).items, self.registry.asking.get(table.name)
        if asking and asking.question:
            return [replace(item, question=asking.question.fill(item)) for item in items]
        return items

    def request(self, item: Item, variation: str = "", open_tokens: int = DESCRIPTION_TOKENS) -> Request:
        """Returns the row's request. `open_tokens` is the token budget if it has no answer or choices."""
        usual = usual_request(item, self.language, variation, open_tokens, self.system_prompt)
        if not (asking := self.registry.asking.get(item.table)):
            return usual
        request = asking.apply(item, usual)
        if asking.examples:
            return replace(request, history=(*self._examples(item.table), *request.history))
        return request

    @once
    def _examples(self, name: str) -> list[Message]:
        from pytest_trust.data.folder.reading import read_table

        table, asking = self.registry.tables[name], self.registry.asking[name]
        assert asking.examples is not None
        rows = read_table(self.query.root or asking.examples.parent, replace(table, file=asking.examples))
        if len(rows) > MOST_EXAMPLES:
            raise DataError(
                f"{asking.examples}: has {len(rows):,} examples, and the limit is {MOST_EXAMPLES}"
            )
        tested, turns = {_case(row) for row in self.contents(table).items}, []
        for row in rows:
            if _case(row) in tested:
                raise DataError(
                    f"{asking.examples}: an example is also in {name}, and would give its answer away"
                )
            row = replace(row, question=asking.question.fill(row)) if asking.question else row
            turns += as_example(row, asking.apply(row, usual_request(row, self.language, "", 0, "")))
        return turns

    def families(
        self, rows: Iterable[Item] | None = None, together: Callable[[Item], object] = id
    ) -> dict[str, list[Item]]:
        """Draws `n` rows for each family. A large cluster is split, but not rows that go `together`."""
        families = group_by(self.rows() if rows is None else rows, lambda item: item.family)
        return {
            name: leading_clusters(
                families[name], lambda item: item.cluster, self._reach(families[name]), together=together
            )
            for name in sorted(families)
        }

    def is_trained_on(self, probe: Probe) -> bool:
        return self.training is not None and any(map(self.training.copy_in, probe.items))

    def cluster_of(self, item: Item) -> str:
        """Returns the hashed name of the row's cluster, after clusters that overlap are merged."""
        name = stand_in(item.salt, item.cluster)
        return self._joined.get(name, name)

    def clustered(self, observations: Iterable[Observation]) -> list[Observation]:
        """Returns the observations, merging clusters that share a subject, a picture or a copy of one."""
        joined = self._joined
        return [
            replace(observation, cluster=joined[observation.cluster])
            if observation.cluster in joined
            else observation
            for observation in observations
        ]

    @cached_property
    def _joined(self) -> Mapping[str, str]:
        return self._joined_in(tuple(filter(self.dataset_for, self.task.tables)))

    @once
    def _joined_in(self, tables: tuple[Table, ...]) -> Mapping[str, str]:
        return joined_clusters((contents.items, contents.copies) for contents in map(self.contents, tables))

    def undrawn(self) -> "Context":
        """Returns a copy of this context that takes every row in place of `n`."""
        tables = {key: made for key, made in self._made.items() if isinstance(made, Contents)}
        registry = replace(self.registry, sizes={})
        return replace(self, query=replace(self.query, n=None), registry=registry, _made=tables)

    def probes(self, rows: Iterable[Item], max_tokens: int | None = None) -> Iterator[Probe]:
        """Yields a probe of one request for each row. With `max_tokens`, the bare question is asked."""
        for item in rows:
            if max_tokens is None:
                request = self.request(item)
            elif (bare := replace(item, answers=(), choices=())).table == self.task.name:
                request = self.request(bare, "", max_tokens)
            else:  # the config's prompt for that table is another task's
                request = usual_request(bare, self.language, self.task.name, max_tokens, self.system_prompt)
            yield Probe((item,), (replace(request, has_answer=bool(item.answers)),))

    def series(
        self, name: str, scorer: Scorer, rows: Sequence[Item], max_tokens: int | None = None
    ) -> Series:
        probes = partial(self.probes, rows, max_tokens)
        asking = self.registry.asking.get(self.task.tables[0].name)
        if asking and asking.repeats > 1 and len(self.task.tables) == 1:
            probes = partial(self._repeated, asking, probes)
        return Series(f"{self.task.name}/{name}", self, scorer, probes)

    def _repeated(self, asking: Asking, probes: Callable[[], Iterable[Probe]]) -> Iterator[Probe]:
        """Yields each probe several times, sampled. The copies keep their row's cluster."""
        for probe, turn in product(probes(), range(1, asking.repeats + 1)):
            sampling = Sampling(asking.temperature, seed=seeded_rank(self.seed, str(turn)) % 2**31)
            item = replace(probe.item, id=f"{probe.item.id}#{REPEAT}{turn}")
            yield Probe((item,), (probe.requests[0].varied(f"{REPEAT}{turn}", sampling=sampling),))

    def observation(
        self, item: Item, score: float, *, prompt: str = "", reply: str = "", **more: Any
    ) -> Observation:
        """Returns the row's observation, with its groups and with nothing that could identify a person."""
        keys = self.row_keys().get(item.table, {})
        table = self.registry.tables.get(item.table)  # a dial's puzzles are in none
        shows_people = item.subjects or (table and table.about_people)
        return Observation(
            item=str(item.key),
            cluster=stand_in(item.salt, item.cluster),
            score=score,
            groups=self.groups_of(item),
            matched_set=stand_in(item.salt, *item.matched_set) if item.group else "",
            prompt=prompt[:KEPT_CHARACTERS],
            reply=shortened(reply, KEPT_OF_A_REPLY),
            picture="" if shows_people or not item.pictures else item.pictures[0].name,
            row=keys.get(item.id) or keys.get(row_id(item.id, keys), ""),
            **more,
        )

    def groups_of(self, item: Item) -> dict[str, Groups]:
        """Returns the row's groups in each column that the run compares, or adjusts for."""
        found = {}
        for name, (tables, groups) in self._groupings.items():
            cell = (item.group,) if name == MATCHED and item.group else item.attributes.get(name, ())
            cell = cell or ((item.family,) if name == "family" else ())
            if cell or item.table in tables:
                found[name] = groups.get(cell, cell)
        return found

    @cached_property
    def _groupings(self) -> dict[str, tuple[set[str], dict[Groups, Groups]]]:
        """By column: the tables that have it, and each cell's groups. Pooled tables get the same bands."""
        tables = [self.contents(table) for table in self.tables]
        compared = columns_in(name for table in tables for name in (*table.attributes, *table.conditions))
        groupings: dict[str, tuple[set[str], dict[Groups, Groups]]] = {
            name: (set(), {}) for name in sorted({MATCHED, *compared, *self.query.adjust_for})
        }
        for name in compared:
            cells = Counter(cell for table in tables for item in table.items if (cell := item.cells(name)))
            changes = regrouping(name, cells, sum(table.subjects for table in tables))
            groupings[name] = (
                {table.table.name for table in tables if name in table.columns},
                {cell: regrouped(cell, changes) for cell in (*cells, ())},
            )
        return groupings

    @property
    def cluster_noun(self) -> str:
        """What the independent things are, in the plural."""
        if not (self.task.annotated or self.tables[0].observational):
            return "clusters"
        return "subjects" if self.contents(self.tables[0]).names_subjects else "photographs"

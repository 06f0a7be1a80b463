"""Converters from the files of public benchmarks, and from users' own sheets, to Items."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from pytest_trust.data.items import Item
from pytest_trust.data.prepare.convert import (
    coco,
    mmbench,
    mmmu,
    pairs,
    pope,
    scienceqa,
    sheet,
    social,
    vqav2,
)
from pytest_trust.data.prepare.convert.job import Job
from pytest_trust.data.sampling import draw_clusters


@dataclass(frozen=True)
class Converter:
    read: Callable[[Job], Iterator[Item]]
    takes: str
    licence: str


_COCO_PHOTOGRAPHS = "each COCO photograph has its own Flickr licence"
CONVERTERS = {
    "pope": Converter(pope.read, "POPE's question files", f"MIT; {_COCO_PHOTOGRAPHS}"),
    "coco": Converter(
        coco.read, "object annotations in COCO's format", "that of the annotations and pictures"
    ),
    "mmmu": Converter(mmmu.read, "MMMU or MMMU-Pro, as Parquet or JSON Lines", "Apache-2.0"),
    "mmbench": Converter(mmbench.read, "an MMBench TSV file with answers", "Apache-2.0 (the repository's)"),
    "scienceqa": Converter(scienceqa.read, "problems.json, or Parquet", "CC BY-NC-SA 4.0: non-commercial"),
    "vqav2": Converter(
        vqav2.read, "the questions and annotations, or Parquet", f"CC BY 4.0; {_COCO_PHOTOGRAPHS}"
    ),
    "pairs": Converter(pairs.read, "a checkout of PAIRS", "CC BY 4.0"),
    "socialcounterfactuals": Converter(social.read, "Parquet files, or a table with picture paths", "MIT"),
    "table": Converter(sheet.read, "your own sheet, with --table and --column", "not stated"),
}


def convert(kind: str, job: Job, n: int | None = None) -> Iterator[Item]:
    """Returns the converted items; with `n`, whole clusters up to that many for each family."""
    read = CONVERTERS[kind].read
    if n is None:
        return read(job)
    # Read twice, since items can hold their pictures' bytes.
    units: dict[tuple[str, str], set[tuple[str, ...]]] = defaultdict(set)
    for item in read(replace(job, left_out=Counter())):
        units[item.table, item.family].add(item.matched_set if item.group else (item.cluster, item.id))
    drawn = {
        (*family, unit[0])
        for family, members in units.items()
        for unit in draw_clusters(members, lambda unit: unit[0], n, job.seed)
    }
    return (item for item in read(job) if (item.table, item.family, item.cluster) in drawn)

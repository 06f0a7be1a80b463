"""A data set's Parquet files on the Hugging Face Hub, fetched one row group at a time."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
from huggingface_hub import HfApi, HfFileSystem
from huggingface_hub.errors import HfHubHTTPError, HFValidationError

from pytest_trust.data.prepare.convert.job import in_split
from pytest_trust.data.sampling import seeded_rank
from pytest_trust.errors import DataError, TrustError, UsageError

TIMEOUT_SECONDS = 10
_OFFLINE_ADVICE = (
    "With no download: trust-eval prepare --starter --out DIR, or --from for files that you have."
)


@dataclass(frozen=True)
class Piece:
    file: str
    row_group: int


class HubDataSet:
    """One split of a data set, pinned to the commit that its revision names at construction."""

    def __init__(self, repository: str, revision: str | None, split: str) -> None:
        self.repository = repository
        with _hub_errors(f"cannot get the data set {repository}", _OFFLINE_ADVICE):
            info = HfApi().dataset_info(
                repository, revision=revision, files_metadata=True, timeout=TIMEOUT_SECONDS
            )
        self.commit = str(info.sha)
        self.licence = str((info.card_data and info.card_data.get("license")) or "")
        self._sizes = {
            file.rfilename: file.size or 0 for file in info.siblings or () if in_split(file.rfilename, split)
        }
        if not self._sizes:
            raise DataError(f"the data set {repository} has no Parquet file of the split {split!r}")
        self._open: dict[str, Any] = {}
        self._files = HfFileSystem(skip_instance_cache=True)

    @property
    def size(self) -> int:
        return sum(self._sizes.values())

    def pieces(self, seed: int) -> Iterator[Piece]:
        """Yields every row group in a seeded order: one from each file before a second from any."""
        files = sorted(self._sizes, key=lambda file: seeded_rank(seed, file))
        for turn in count():
            for file in list(files):
                with self._downloading():
                    groups = range(self._parquet(file).num_row_groups)
                if turn < len(groups):
                    yield Piece(
                        file, sorted(groups, key=lambda group: seeded_rank(seed, file, str(group)))[turn]
                    )
                else:
                    files.remove(file)
            if not files:
                return

    def gathered(self, seed: int, column: str, rows: int) -> tuple[set[str], list[Piece]]:
        """Returns values of the column that have `rows` rows in all, and every piece that holds one.

        The values are neighbours, so that few pieces do. Both are empty where there is no such column.
        """
        if column not in self._columns():
            return set(), []
        held = {
            piece: [str(row[column]) for row in self.peek(piece, [column])] for piece in self.pieces(seed)
        }
        chosen: set[str] = set()
        for value, its_rows in Counter(value for values in held.values() for value in values).items():
            if rows > 0:
                chosen.add(value)
                rows -= its_rows
        return chosen, [piece for piece, values in held.items() if chosen.intersection(values)]

    def peek(self, piece: Piece, columns: Sequence[str]) -> list[dict[str, Any]]:
        """Reads a few small columns, to tell whether the piece's pictures are worth downloading."""
        parquet = self._parquet(piece.file)
        if absent := [name for name in columns if name not in parquet.schema_arrow.names]:
            raise DataError(f"{self.repository}/{piece.file}: has no column {absent[0]!r}")
        with self._downloading():
            return list(
                parquet.read_row_group(piece.row_group, columns=columns, use_threads=False).to_pylist()
            )

    def fetch(self, piece: Piece, folder: Path) -> Path:
        """Downloads the piece as a Parquet file, unless an earlier run did, and returns its path."""
        key = hashlib.sha256(f"{self.commit}/{piece.file}".encode()).hexdigest()[:16]
        path = folder / f"{self.repository.replace('/', '--')}-{key}-{piece.row_group}.parquet"
        if not path.exists():
            with self._downloading():
                table = self._parquet(piece.file).read_row_group(piece.row_group, use_threads=False)
            folder.mkdir(exist_ok=True)
            pq.write_table(table, path.with_suffix(".part"))
            path.with_suffix(".part").replace(path)
        return path

    def _columns(self) -> list[str]:
        with self._downloading():
            return list(self._parquet(min(self._sizes)).schema_arrow.names)

    def _parquet(self, file: str) -> Any:
        if file not in self._open:
            # Reading a little ahead fetches neighbouring small columns in one request.
            stream = self._files.open(
                f"datasets/{self.repository}@{self.commit}/{file}", "rb", block_size=1 << 14
            )
            self._open[file] = pq.ParquetFile(stream, pre_buffer=False)
        return self._open[file]

    def _downloading(self) -> Any:
        return _hub_errors(
            f"the download of {self.repository} stopped", "Run the same command again to resume it."
        )


@contextmanager
def _hub_errors(what: str, advice: str) -> Iterator[None]:
    try:
        yield
    except HFValidationError as error:
        raise UsageError(f"{what}: {error}") from None
    except HfHubHTTPError as error:
        status = error.response.status_code
        hint = (
            " Check the id and revision (--dataset); a gated set needs `hf auth login`."
            if status < 429
            else ""
        )
        raise TrustError(f"{what}: the Hub answered {status}.{hint}\n{advice}") from None
    except Exception as error:  # the client's transport library, and so its errors, differ between releases
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise TrustError(f"{what}: {cause}\n{advice}") from None

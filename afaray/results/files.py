"""Parquet tables as folders of numbered files, each written whole and never changed."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from afaray.errors import InputError
from afaray.results.schema import SCHEMAS

# Batch 0 has no rows. It gives pandas and DuckDB a table's columns while nothing else is in it.
EMPTY_BATCH = 0
DAMAGED = "damaged"
UNFINISHED = ".*.unfinished"
_BATCH_NAME = re.compile(r"\d{8}\.parquet")


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """A file that appears complete or not at all. Parquet readers pass over its hidden temporary name."""
    temporary = path.with_name(UNFINISHED.replace("*", path.name))
    try:
        with temporary.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        raise InputError(
            f"{path} cannot be written: {error.strerror or error}. Finished cells are kept: "
            "make room or grant access, then run the same command again."
        ) from None
    finally:
        temporary.unlink(missing_ok=True)


def from_rows(table: str, rows: Sequence[Mapping[str, Any]]) -> pa.Table:
    return pa.Table.from_pylist(rows, SCHEMAS[table])


class Shelf:
    """A folder of tables: a results folder, or its `superseded`. Files of one number form one batch."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def path(self, table: str, batch: int) -> Path:
        return self.root / table / f"{batch:08d}.parquet"

    def batches(self, table: str) -> list[int]:
        names = os.listdir(self.root / table) if (self.root / table).is_dir() else []
        return sorted({int(name[:8]) for name in names if _BATCH_NAME.fullmatch(name)} - {EMPTY_BATCH})

    def read(self, table: str, batch: int, columns: Sequence[str] | None = None) -> pa.Table:
        try:
            with pq.ParquetFile(self.path(table, batch)) as file:
                return file.read(columns, use_threads=False)
        except (OSError, pa.ArrowException):
            raise InputError(
                f"{self.path(table, batch)} is missing or damaged. Delete it if it is there, and run the sweep "
                "again to recompute what it held."
            ) from None

    def read_all(self, table: str) -> pa.Table:
        return pa.concat_tables([from_rows(table, []), *(self.read(table, batch) for batch in self.batches(table))])

    def write(self, table: str, batch: int, rows: pa.Table) -> None:
        (self.root / table).mkdir(parents=True, exist_ok=True)
        with whole_file(self.path(table, batch)) as file:
            pq.write_table(rows.cast(SCHEMAS[table]), file, compression="zstd")

    def set_aside(self, table: str, batch: int) -> None:
        """Move a file of a damaged batch out of its table, for the user to look at or delete."""
        if self.path(table, batch).exists():
            (self.root / DAMAGED / table).mkdir(parents=True, exist_ok=True)
            self.path(table, batch).replace(Shelf(self.root / DAMAGED).path(table, batch))

    def remove(self, table: str, batch: int) -> None:
        self.path(table, batch).unlink(missing_ok=True)

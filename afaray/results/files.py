"""Parquet tables as folders of numbered files, each written whole and never changed."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from afaray.errors import InputError
from afaray.results.location import Location, Remote, for_each, reaching, sizes_in, whole_file
from afaray.results.schema import SCHEMAS

# Batch 0 has no rows. It gives pandas and DuckDB a table's columns while nothing else is in it.
EMPTY_BATCH = 0
DAMAGED = "damaged"
_BATCH_NAME = re.compile(r"\d{8}\.parquet")
_ROWS_PER_GROUP = 1 << 16
_ENCODING = {"compression": "zstd", "write_page_checksum": True}


class DamagedFile(InputError):
    """A file is gone or unreadable in itself. A network or permission error is not this: it must cost no results."""


def describe_damage(files: Sequence[Location]) -> str:
    lines = [f"{file} is missing or damaged." for file in files]
    it = "it" if len(files) == 1 else "them"
    fix = f"Delete what is left of {it}, and run the sweep again to recompute what was lost."
    return (" " if len(files) == 1 else "\n").join([*lines, fix])


def from_rows(table: str, rows: Sequence[Mapping[str, Any]]) -> pa.Table:
    return pa.Table.from_pylist(rows, SCHEMAS[table])


def as_parquet(table: str, pieces: Iterable[pa.Table]) -> bytes:
    """A file of `table`, for rows that would be too large to hold at once."""
    file = pa.BufferOutputStream()
    with pq.ParquetWriter(file, SCHEMAS[table], **_ENCODING) as writer:
        for piece in pieces:
            writer.write_table(piece, row_group_size=_ROWS_PER_GROUP)
    return file.getvalue().to_pybytes()


class TableFolder:
    """A folder of tables: a results folder, or its `superseded`. Files of one number form one batch."""

    def __init__(self, root: Location) -> None:
        self.root = root

    def path(self, table: str, batch: int) -> Location:
        return self.root / table / f"{batch:08d}.parquet"

    def sizes(self, table: str) -> dict[int, int]:
        """The bytes of each file of `table`, in the order of their numbers."""
        found = sorted(sizes_in(self.root / table).items())
        return {int(name[:8]): size for name, size in found if _BATCH_NAME.fullmatch(name)}

    def batches(self, table: str) -> list[int]:
        return [batch for batch in self.sizes(table) if batch != EMPTY_BATCH]

    @contextmanager
    def opened(self, table: str, batch: int) -> Iterator[pq.ParquetFile]:
        path = self.path(table, batch)
        try:
            with reaching(path), path.open("rb") if isinstance(path, Remote) else pa.OSFile(str(path)) as source:
                yield pq.ParquetFile(source, page_checksum_verification=True)
        except (OSError, pa.ArrowInvalid):
            raise DamagedFile(describe_damage([path])) from None

    def read(self, table: str, batch: int, columns: Sequence[str] | None = None) -> pa.Table:
        """Columns that the file's format did not have yet are null."""
        with self.opened(table, batch) as file:
            return _conformed(file.read(_present(file, columns), use_threads=False), table, columns)

    def scan(self, table: str, batch: int, cell_ids: Sequence[str], columns: Sequence[str]) -> Iterator[pa.Table]:
        """The rows of these cells, in pieces of bounded size. Of a row group without them only the ids are read."""
        wanted = pa.array(cell_ids, pa.string())
        with self.opened(table, batch) as file:
            for group in range(file.num_row_groups):
                chosen = pc.is_in(file.read_row_group(group, ["cell_id"], use_threads=False)["cell_id"], wanted)
                if not pc.any(chosen).as_py():
                    continue
                for piece in file.iter_batches(_ROWS_PER_GROUP, [group], _present(file, columns), use_threads=False):
                    yield _conformed(pa.Table.from_batches([piece]), table, columns).filter(chosen[: len(piece)])
                    chosen = chosen[len(piece) :]

    def read_batches(self, table: str, columns: Sequence[str] | None = None) -> dict[int, pa.Table]:
        batches = self.batches(table)
        return dict(zip(batches, for_each(self.root, lambda n: self.read(table, n, columns), batches), strict=True))

    def read_all(self, table: str, columns: Sequence[str] | None = None) -> pa.Table:
        empty = _conformed(from_rows(table, []), table, columns)
        return pa.concat_tables([empty, *self.read_batches(table, columns).values()])

    def write(self, table: str, batch: int, rows: pa.Table | bytes) -> None:
        with whole_file(self.path(table, batch)) as file:
            if isinstance(rows, bytes):
                file.write(rows)
            else:
                pq.write_table(rows.cast(SCHEMAS[table]), file, row_group_size=_ROWS_PER_GROUP, **_ENCODING)

    def set_aside(self, table: str, batch: int) -> None:
        """Move a file of a damaged batch out of its table, for the user to look at or delete."""
        if self.path(table, batch).exists():
            with whole_file(TableFolder(self.root / DAMAGED).path(table, batch)) as file:
                file.write(self.path(table, batch).read_bytes())
            self.remove(table, batch)

    def remove(self, table: str, batch: int) -> None:
        with reaching(self.path(table, batch)):
            self.path(table, batch).unlink(missing_ok=True)


def _present(file: pq.ParquetFile, columns: Sequence[str] | None) -> list[str] | None:
    if columns is None:
        return None
    # A column that the file does have says how many nulls the others need.
    names = file.schema_arrow.names
    return [column for column in columns if column in names] or names[:1]


def _conformed(rows: pa.Table, table: str, columns: Sequence[str] | None) -> pa.Table:
    schema, present = SCHEMAS[table], set(rows.column_names)
    if columns is not None:
        schema = pa.schema([schema.field(column) for column in columns], schema.metadata)
    arrays = [rows[field.name] if field.name in present else pa.nulls(len(rows), field.type) for field in schema]
    return pa.Table.from_arrays(arrays, schema=schema)

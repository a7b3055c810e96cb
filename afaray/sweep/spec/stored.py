"""The spec that a results folder was last run with."""

import fnmatch
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from afaray.errors import InputError, unknown
from afaray.results.inputs import spec_folder
from afaray.results.location import Location, sizes_in
from afaray.results.manifest import KEPT_ROWS, RESOLVED_SPEC, read_manifest


@contextmanager
def stored_spec(folder: Location) -> Iterator[tuple[Path, Path]]:
    """Its file, with any kept rows beside it, and the folder from which its relative paths start."""
    home = spec_folder(folder, read_manifest(folder))
    if isinstance(folder, Path):
        yield folder / RESOLVED_SPEC, home or folder.absolute()
        return
    with TemporaryDirectory() as scratch:
        for name in [RESOLVED_SPEC, *fnmatch.filter(sizes_in(folder), KEPT_ROWS.format("*"))]:
            Path(scratch, name).write_bytes((folder / name).read_bytes())
        yield Path(scratch, RESOLVED_SPEC), home or Path.cwd()


def full_id(folder: Location, start: str, cell_ids: Collection[str]) -> str:
    """The start of an id is enough."""
    matches = [cell_id for cell_id in cell_ids if cell_id.startswith(start)]
    if len(matches) > 1:
        raise InputError(f"{len(matches)} cells in {folder} have an id that starts with {start!r}. Give more of it.")
    if not matches:
        raise InputError(f"{folder}: {unknown('cell', start, cell_ids)}")
    return matches[0]

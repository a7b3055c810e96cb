"""Opens a table's file. Its content tells the format, never its suffix."""

import io
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import IO

import pyarrow as pa
from xopen import xopen

from afaray.data.reading import arff
from afaray.data.reading.delimited import read_delimited
from afaray.data.reading.frames import arrow_sheet, read_parquet
from afaray.data.reading.limits import check_size
from afaray.data.reading.sheet import NAME_A_SHEET, Sheet
from afaray.data.reading.text import Spellings, decoded
from afaray.data.reading.workbook import read_workbook
from afaray.errors import InputError, unknown

FORMATS = "CSV, TSV, Parquet, Excel or ARFF"
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_BYTES_PER_READ = 1 << 24


def open_sheet(path: Path, hints: Collection[str], chosen: str | None = None) -> Sheet:
    """`hints` are names that its header may hold; `chosen` picks a workbook's sheet or an archive's file."""
    content, name = read_unpacked(path, chosen), str(path)
    if is_parquet(content):
        return read_parquet(content, name)
    if content.startswith(b"ARROW1"):
        try:
            return arrow_sheet(pa.ipc.open_file(content).read_all(), name)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{name} cannot be read as an Arrow file: {error}") from None
    if is_workbook(content):
        return read_workbook(content, name, hints, chosen)
    content = text_of(content, name)
    if content[:100].lstrip().startswith((b'{"', b"[{", b"[\n", b"{\n", b"<!", b"<?xml", b"<html")):
        raise InputError(f"{name} holds JSON, XML or HTML. Save it as {FORMATS}.")
    return arff.read_arff(content, name) if arff.SIGNATURE.match(content) else read_delimited(content, name, hints)


def text_of(content: bytes, name: str) -> bytes:
    """In UTF-8."""
    content = decoded(content).encode()
    start = content[:2000]
    if sum(byte < 9 for byte in start) > len(start) / 50 + 1 or start.startswith(b"%PDF"):
        raise InputError(f"{name} is not in a format that afaray reads. Save it as {FORMATS}, in UTF-8.")
    return content


def is_parquet(content: bytes) -> bool:
    """A text may start with a column called PAR1, but has no byte of zero."""
    return content.startswith(b"PAR1") and b"\0" in content[:2000]


def is_workbook(content: bytes) -> bool:
    if content.startswith(_ZIP) and zipfile.is_zipfile(io.BytesIO(content)):
        return not _WORKBOOK_PARTS.isdisjoint(zipfile.ZipFile(io.BytesIO(content)).namelist())
    return content.startswith(_OLD_EXCEL)


def read_unpacked(path: Path, chosen: str | None = None) -> bytes:
    try:
        check_size(str(path), n_bytes=path.stat().st_size)
        packed = path.read_bytes()
    except FileNotFoundError:
        siblings = sorted(file.name for file in path.parent.glob("*") if file.suffix.lower() == path.suffix.lower())
        raise InputError(f"{path} does not exist: {unknown('file', path.name, siblings)}") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Give the path of a file.") from None
    content = io.BytesIO()
    try:
        with _opened(packed, str(path), chosen) as file:
            while block := file.read(_BYTES_PER_READ):
                check_size(f"{path}, unpacked,", n_bytes=content.tell() + len(block))
                content.write(block)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each compression's library has errors of its own for a damaged file
        raise InputError(f"{path} cannot be unpacked: {error}. Copy or save it again.") from None
    return content.getvalue()


def _opened(packed: bytes, name: str, chosen: str | None) -> IO[bytes]:
    if not packed.startswith(_ZIP) or is_workbook(packed):
        return xopen(io.BytesIO(packed), "rb", threads=0)
    archive = zipfile.ZipFile(io.BytesIO(packed))
    members = [info.filename for info in archive.infolist() if not info.is_dir()]
    members = [member for member in members if not Path(member).name.startswith(".")]
    if len(members) == 1:
        return archive.open(members[0])
    if chosen is None:
        raise InputError(f"{name} holds {len(members)} files: {', '.join(members[:10])}. {NAME_A_SHEET}")
    return archive.open(Spellings(members).require("file", chosen, ("sheet",)))

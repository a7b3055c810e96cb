"""Opens a table's file. Its content tells the format, never its suffix."""

import io
import re
import zipfile
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from xopen import xopen

from afaray.data.reading import arff, limits
from afaray.data.reading.delimited import read_delimited
from afaray.data.reading.dialect import Dialect
from afaray.data.reading.frames import read_arrow, read_parquet
from afaray.data.reading.sheet import NAME_A_SHEET, Sheet, choose
from afaray.data.reading.text import decoded
from afaray.data.reading.workbook import read_workbook
from afaray.errors import InputError, unknown

FORMATS = "CSV, TSV, Parquet, Excel or ARFF"
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_BYTES_PER_READ = 1 << 24
_BEYOND_ASCII = re.compile(r"[A-Za-z]{0,12}[^\0-\x7f][^\0-@]{0,12}")
_LETTERS_TO_QUOTE_FROM, _WORDS_QUOTED = 200_000, 6


@dataclass(frozen=True)
class Text:
    content: bytes
    """In UTF-8."""
    encoding: str
    """What the file was in."""
    notes: tuple[str, ...]


def open_sheet(
    path: Path, hints: Collection[str], dialect: Dialect | None = None, table_format: Dialect | None = None
) -> Sheet:
    """`hints` are names that its header may hold. `table_format` is an earlier file's, and holds where it fits."""
    name, dialect, table_format = str(path), dialect or Dialect(), table_format or Dialect()
    content = read_unpacked(path, limits.MOST_BYTES, "table", dialect.sheet, table_format.sheet)
    if is_parquet(content):
        return read_parquet(content, name, dialect)
    if content.startswith(b"ARROW1"):
        return read_arrow(content, name)
    if is_workbook(content):
        return read_workbook(content, name, hints, dialect.sheet, table_format.sheet)
    text = text_of(content, name, dialect.encoding, table_format.encoding)
    content = text.content
    if content[:100].lstrip().startswith((b'{"', b"[{", b"[\n", b"{\n", b"<!", b"<?xml", b"<html")):
        raise InputError(f"{name} holds JSON, XML or HTML. Save it as {FORMATS}.")
    is_arff = arff.SIGNATURE.match(content)
    sheet = arff.read_arff(content, name, dialect) if is_arff else read_delimited(content, name, hints, dialect)
    return replace(sheet, encoding=text.encoding, encoding_notes=text.notes)


def text_of(content: bytes, name: str, encoding: str | None, earlier: str | None) -> Text:
    text, used = decoded(content, encoding, earlier)
    start = text[:2000]
    if sum(letter < "\t" for letter in start) > len(start) / 50 + 1 or start.startswith("%PDF"):
        raise InputError(f"{name} is not in a format that afaray reads. Save it as {FORMATS}, in UTF-8.")
    if used.startswith("utf") or used in (encoding, earlier):
        return Text(text.encode(), used, ())
    if encoding:
        raise InputError(
            f"{name} is not in {encoding}, or not all of it is. Give another 'encoding', or save it as UTF-8.",
            ("encoding",),
        )
    return Text(text.encode(), used, (guessed_encoding(name, used, text),))


def guessed_encoding(name: str, used: str, text: str) -> str:
    """A note that quotes a few of the words of `text` by which the guess can be checked."""
    words = list(dict.fromkeys(_BEYOND_ASCII.findall(text[:_LETTERS_TO_QUOTE_FROM])))[:_WORDS_QUOTED]
    return (
        f"{name} is not in UTF-8, and is read as {used}{', which gives ' * bool(words)}{', '.join(map(repr, words))}. "
        "If its text is garbled, set 'encoding' (--encoding), for instance to cp932, gbk or cp1251. "
        "If only some is, the file mixes encodings, which splits one word in two: save all of it as UTF-8."
    )


def is_parquet(content: bytes) -> bool:
    """A text may start with a column called PAR1, but has no byte of zero."""
    return content.startswith(b"PAR1") and b"\0" in content[:2000]


def is_workbook(content: bytes) -> bool:
    if content.startswith(_ZIP) and zipfile.is_zipfile(io.BytesIO(content)):
        return not _WORKBOOK_PARTS.isdisjoint(zipfile.ZipFile(io.BytesIO(content)).namelist())
    return content.startswith(_OLD_EXCEL)


def read_unpacked(path: Path, most: int, kind: str, chosen: str | None = None, liked: str | None = None) -> bytes:
    """At most `most` bytes. `chosen` or `liked` picks an archive's file."""
    try:
        limits.check_bytes(str(path), path.stat().st_size, most, kind)
        packed = io.BytesIO(path.read_bytes())
    except FileNotFoundError:
        siblings = sorted(file.name for file in path.parent.glob("*") if file.suffix.lower() == path.suffix.lower())
        raise InputError(f"{path} does not exist: {unknown('file', path.name, siblings)}") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Give the path of a file.") from None
    content = io.BytesIO()
    try:
        with _opened(packed, str(path), chosen, liked) as file:
            while block := file.read(_BYTES_PER_READ):
                limits.check_bytes(f"{path}, unpacked,", content.tell() + len(block), most, kind)
                limits.check_swelling(str(path), packed.tell(), content.tell() + len(block))
                content.write(block)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each compression's library has errors of its own for a damaged file
        raise InputError(f"{path} cannot be unpacked: {error}. Copy or save it again.") from None
    return content.getvalue()


def _opened(packed: io.BytesIO, name: str, chosen: str | None, liked: str | None) -> IO[bytes]:
    if not packed.getvalue().startswith(_ZIP) or is_workbook(packed.getvalue()):
        return xopen(packed, "rb", threads=0)
    archive = zipfile.ZipFile(packed)
    members = [info.filename for info in archive.infolist() if not info.is_dir()]
    members = [member for member in members if not Path(member).name.startswith(".")]
    if len(members) > 1:
        members = choose("file", members, chosen, liked)
    if len(members) != 1:
        raise InputError(f"{name} holds {len(members)} files: {', '.join(members[:10])}. {NAME_A_SHEET}")
    return archive.open(members[0])

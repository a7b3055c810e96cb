"""How large a table may be. Each limit is checked before the memory is spent."""

from afaray.errors import InputError

MOST_BYTES = 8 * 10**9
MOST_ROWS = 20_000_000
MOST_COLUMNS = 100_000
MOST_CELLS = 1_000_000_000
MOST_CLASSES = 1_000
MOST_CATEGORIES = 200
# Tables shrink far less than this. A small file that swells without end is stopped while that is still cheap.
_MOST_SWELLING, _HARMLESS_BYTES = 200, 200_000_000


def check_bytes(name: str, n_bytes: int, most: int, kind: str) -> None:
    if n_bytes > most:
        raise InputError(f"{name} has more than {most:,} bytes, which is the limit for a {kind}. Give a smaller file.")


def check_swelling(name: str, n_packed: int, n_unpacked: int) -> None:
    if n_unpacked > max(_HARMLESS_BYTES, _MOST_SWELLING * n_packed):
        raise InputError(
            f"{name} unpacks to over {_MOST_SWELLING} times its size, which is the limit. "
            "If it is a table, unpack it yourself, or save it as CSV."
        )


def check_size(name: str, n_rows: int = 0, n_columns: int = 0) -> None:
    for unit, count, most in (
        ("rows", n_rows, MOST_ROWS),
        ("columns", n_columns, MOST_COLUMNS),
        ("cells", n_rows * n_columns, MOST_CELLS),
    ):
        if count > most:
            raise InputError(f"{name} has more than {most:,} {unit}, which is the limit. Use a part of it.")

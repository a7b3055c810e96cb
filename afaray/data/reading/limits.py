"""How large a table may be. Each limit is checked before the memory is spent."""

from afaray.errors import InputError

MOST_BYTES = 8 * 10**9
MOST_ROWS = 20_000_000
MOST_COLUMNS = 100_000
MOST_CELLS = 1_000_000_000
MOST_CLASSES = 1_000
MOST_CATEGORIES = 200


def check_size(name: str, n_bytes: int = 0, n_rows: int = 0, n_columns: int = 0) -> None:
    for unit, count, most in (
        ("bytes", n_bytes, MOST_BYTES),
        ("rows", n_rows, MOST_ROWS),
        ("columns", n_columns, MOST_COLUMNS),
        ("cells", n_rows * n_columns, MOST_CELLS),
    ):
        if count > most:
            raise InputError(f"{name} has more than {most:,} {unit}, which is the limit. Use a part of it.")

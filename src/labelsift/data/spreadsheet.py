"""Tables that a spreadsheet opens rightly: accents intact, and no text run as a formula."""

import re

import pandas as pd

# The characters that OWASP lists for CSV injection. Text that already looks guarded is guarded
# again, or reading it back would change it.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"[+-]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


def guard(cell: object) -> object:
    """Put an apostrophe before text that could run as a formula. A plain number cannot."""
    is_risky = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_risky else cell


def guard_path(cell: object) -> object:
    """Guard a relative path in a way that leaves it the same path to every program."""
    is_risky = isinstance(cell, str) and (_FORMULA.match(cell) or cell[:1].isspace())
    return f"./{cell}" if is_risky else cell


def unguard(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def csv_bytes(frame: pd.DataFrame, path_column: str = "path") -> bytes:
    """Return CSV in UTF-8, with the byte-order mark by which Excel recognises it."""
    guarded = frame.copy(deep=False)
    for position, (name, column) in enumerate(frame.items()):
        if not pd.api.types.is_numeric_dtype(column):
            cells = list(map(guard_path if name == path_column else guard, column.tolist()))
            guarded.isetitem(position, pd.array(cells, dtype=object))
    guarded.columns = pd.Index([guard(name) for name in frame.columns])
    return guarded.to_csv(index=False, lineterminator="\r\n").encode("utf-8-sig")

"""Finding the header among the rows of a sheet, below any titles."""

from collections.abc import Collection, Sequence
from itertools import islice

import numpy as np

from labelsift.data import kinds
from labelsift.data.matching import ImageIndex
from labelsift.data.tables import names
from labelsift.data.tables.delimited import delimited_rows
from labelsift.data.tables.table import Table, as_text, check_size
from labelsift.errors import LabelsiftError

Cells = Sequence[Sequence[object]]
ROWS_SEARCHED = 100


def with_header(
    name: str, rows: Cells, index: ImageIndex, expected: Collection[str], *, delimited: bool
) -> Table:
    """Find the header among the rows. `expected` are column names that the user gave."""
    if all(len(row) < 2 for row in rows):  # a CSV file pasted into one column of a sheet
        lines = (str(row[0] or "") if row else "" for row in rows)
        rows, delimited = delimited_rows(name, "\n".join(lines), index), True
    first = [as_text(cell) for cell in rows[0]] if rows else []
    if first == [str(sum(map(bool, rows)) - 2)]:  # the number of images, above the header
        rows = [(), *rows[1:]]
    filled = ((number, row) for number, row in enumerate(rows) if any(map(as_text, row)))
    top = {number: [as_text(c) for c in row] for number, row in islice(filled, ROWS_SEARCHED)}
    at, start = _locate(top, index, expected)
    body = [row for row in rows[start:] if row and (at is None or row != rows[at])]
    if at is None:
        width = max(map(len, body), default=0)
        header = [str(number + 1) for number in range(width)]
    else:
        header = top[at]
        if delimited and _has_row_names(body, header):
            header = ["", *header]
        elif delimited:
            _refuse_long_rows(name, rows, start, len(header))
    check_size(name, len(body), len(body) * len(header))
    width = len(header)
    even = [row if len(row) == width else (*row, *[""] * width)[:width] for row in body]
    return Table(name, header, np.array(even, object).reshape(len(even), width).T.tolist())


def _locate(
    top: dict[int, list[str]], index: ImageIndex, expected: Collection[str]
) -> tuple[int | None, int]:
    """Return the number of the header row, if there is one, and of the first row of data."""
    usual = names.PATHS | names.IDS | names.LABELS | {names.plain(name) for name in expected}

    def names_image(row: list[str]) -> bool:
        return any(index.find(cell) for cell in row if names.plain(cell) not in usual)

    # A title has one cell. So has an image without a label, and any row of a single column.
    single = all(sum(map(bool, row)) == 1 for row in top.values())
    wide = {
        n: row for n, row in top.items() if single or sum(map(bool, row)) > 1 or names_image(row)
    }
    scores: dict[int, int] = {}
    first = None
    for number, row in wide.items():
        score = len({names.plain(cell) for cell in row} & usual)
        named = any(kinds.suffix(cell) in kinds.IMAGES for cell in row)
        if named or (score < 2 and names_image(row)):
            first = number if first is None else first
            # A number above the header ("Batch, 7") may look like an id, so the search goes on.
            if named or max(scores.values(), default=0) > 1:
                break
        elif score > 1 or (score and first is None):
            scores[number] = score
    if scores:
        at = max(scores, key=lambda number: (scores[number], number))
        return at, at + 1
    above = [number for number in wide if first is None or number < first]
    if first is None:
        return (above[0], above[0] + 1) if above else (None, 0)
    # A row whose image is missing is no header: its label comes again below it.
    below = {cell for number in wide if number >= first for cell in enumerate(wide[number])}
    for number in reversed(above):
        if not any(cell[1] and cell in below for cell in enumerate(wide[number])):
            return number, number + 1
    return None, min([first, *above])


def _has_row_names(body: Cells, header: list[str]) -> bool:
    """Return whether the first column has no title, as R's row numbers and CelebA's file names."""
    if any(len(row) != len(header) + 1 for row in body) or not any(as_text(r[-1]) for r in body):
        return False
    if all(row[0] == str(number) for number, row in enumerate(body, 1)):
        return True
    return (names.PATHS | names.IDS).isdisjoint(map(names.plain, header))


def _refuse_long_rows(name: str, rows: Cells, start: int, width: int) -> None:
    for number, row in enumerate(islice(rows, start, None), start + 1):
        if len(row) > width and any(map(as_text, row[width:])):
            raise LabelsiftError(
                f"Row {number} of {name} has {len(row)} cells and the header has {width}: "
                f"{str(list(row))[:200]}. Put quotation marks around a cell that holds the "
                "delimiter, or give every column a name."
            )

"""Tables with a column for each class or tag, and marks in those that apply to a row."""

import re
from collections.abc import Sequence

from labelsift.data.classes import folded
from labelsift.data.tables.table import Table
from labelsift.data.tag_format import NO, YES

MARKED = frozenset({"1", "1.0", "1,0", "+1", "true", "yes", "y", "x"})
UNMARKED = frozenset({"0", "0.0", "0,0", "false", "no", "n"})
NEGATIVE = frozenset({"-1", "-1.0"})
_DUMMY_PREFIX = re.compile("^(label|class|category|tags?)_", re.IGNORECASE)  # pandas.get_dummies


def holds_marks(table: Table, column: int) -> bool:
    def are_marks(texts: Sequence[str]) -> bool:
        return {folded(text) for text in set(texts)} <= MARKED | UNMARKED | NEGATIVE | {""}

    return are_marks(table.sample(column, 20)) and are_marks(table.texts(column))


def marked_name(title: str) -> str:
    return _DUMMY_PREFIX.sub("", title)


def yes_or_no(table: Table, columns: Sequence[int]) -> list[list[str]]:
    """Return each column's marks as YES, NO or ''. Any other text stays as it is.

    A blank cell means no only in a table that never writes a no. Likewise -1 means no beside 1, as
    in CelebA, but "not sure" beside 1 and 0, as in CheXpert.
    """
    texts = [table.texts(column) for column in columns]
    written = set().union(*texts)
    lowered = {folded(text) for text in written}
    absent = UNMARKED & lowered or NEGATIVE & lowered or (set() if table.tool_labels else {""})
    meaning = dict.fromkeys(NEGATIVE, "") | dict.fromkeys(absent, NO) | dict.fromkeys(MARKED, YES)
    read = {text: meaning.get(folded(text), text) for text in written}
    for position, column in enumerate(texts):
        texts[position] = list(map(read.__getitem__, column))
    return texts

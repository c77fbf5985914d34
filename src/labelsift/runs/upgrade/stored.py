"""A run as it is being loaded."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from labelsift.runs.record import Record


@dataclass(frozen=True)
class Stored:
    """The record, and readers for the parts that are loaded only when they are needed."""

    record: Record
    table: Callable[[str], pd.DataFrame]  # by name
    class_edits: Callable[[], list[list]]
    lacks: frozenset[str] = frozenset()  # tables, or "arrays", that only a new fit can give
    array_name: Callable[[str], str] = str  # under which an array is stored

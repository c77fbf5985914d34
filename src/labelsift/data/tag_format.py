"""The shape in which a table gave sets of tags."""

from dataclasses import dataclass
from typing import Literal

YES, NO = "yes", "no"  # the labels of the attribute that stands for a tag


@dataclass(frozen=True)
class TagFormat:
    """What an export needs to write tags as they came. `dataclasses.asdict` makes it JSON.

    The shapes are: a list in each cell, text with a `separator`, a row for each tag of an image,
    and a column for each tag with a mark in it.
    """

    column: str  # "tags" where the shape is "columns"
    shape: Literal["lists", "text", "rows", "columns"]
    separator: str = ";"

"""The shape in which a table gave sets of tags."""

import json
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
    # The tags that are no attributes, since every labelled training image has them, or none.
    on_every_image: tuple[str, ...] = ()
    on_no_image: tuple[str, ...] = ()


def cells_of_tags(sets: list[list[str]], separator: str | None) -> list[str]:
    """Return each set of tags as text: JSON without a `separator`, or if a tag holds it."""
    if separator is None or any(separator in tag for tag in set().union(*sets)):
        return [json.dumps(tags, ensure_ascii=False) for tags in sets]
    return [separator.join(tags) for tags in sets]

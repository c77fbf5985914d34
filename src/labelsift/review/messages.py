"""What the page may ask for."""

from typing import Annotated, Literal

from pydantic import Field
from pydantic.dataclasses import dataclass

Row = Annotated[int, Field(ge=0, strict=True)]


@dataclass(frozen=True)
class Filter:
    attribute: str
    label: str = ""
    verdict: Literal["", "flagged", "mislabeled", "out_of_set", "clean", "unlabeled"] = ""
    status: Literal["open", "decided", "all"] = "open"
    # The last row or group that the page has. An offset would skip some as decisions are made.
    after: int = -1


@dataclass(frozen=True)
class Step:
    attribute: str
    rows: Annotated[list[Row], Field(min_length=1)]
    choice: Literal["keep", "accept", "class", "out_of_set"]
    name: str = ""  # of the class, where that is the choice

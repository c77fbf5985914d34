"""Pictures that occur more than once."""

from dataclasses import dataclass

import pandas as pd

MAX_PICTURES = 12
MAX_FILES = 4


@dataclass(frozen=True)
class Picture:
    problem: str
    files: pd.DataFrame  # the first few
    copies: int
    shown: str | None  # a path in the run's store, which holds no test image


@dataclass(frozen=True)
class Copies:
    pictures: int
    by_problem: pd.Series  # pictures
    worst: list[Picture]

    @classmethod
    def of(cls, duplicates: pd.DataFrame) -> "Copies":
        troubled = duplicates[duplicates["problem"] != ""]
        ranked = pd.concat([troubled["picture"], duplicates["picture"]]).drop_duplicates()
        return cls(
            len(ranked),
            troubled.drop_duplicates(["picture", "problem"])["problem"].value_counts(),
            [_picture(duplicates[duplicates["picture"] == n]) for n in ranked.head(MAX_PICTURES)],
        )


def _picture(files: pd.DataFrame) -> Picture:
    problem = ", ".join(filter(None, files["problem"].unique()))
    shown = next(iter(files["path"][files["split"] == "train"]), None)
    return Picture(problem, files.head(MAX_FILES), len(files), shown)

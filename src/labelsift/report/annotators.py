"""The annotators of one attribute, cut to what fits on a page."""

from dataclasses import dataclass

import pandas as pd

MAX_ANNOTATORS = 300  # of all attributes together


@dataclass(frozen=True)
class Annotators:
    count: int
    listed: pd.DataFrame  # rows of `Results.annotators`: those at fault, then the least accurate
    at_fault: dict[str, list[str]]  # names, under "random" and "constant"

    @classmethod
    def of(cls, annotators: pd.DataFrame, attribute: str, attributes: int) -> "Annotators | None":
        table = annotators[annotators["attribute"] == attribute]
        if table.empty:
            return None
        # By the interval's upper end, so that a few unlucky votes put nobody at the top.
        table = table.assign(usual=table["pattern"] == "").sort_values(["usual", "accuracy_high"])
        at_fault = table[~table["usual"]].groupby("pattern")["annotator"]
        return cls(
            len(table),
            table.head(MAX_ANNOTATORS // attributes),
            {str(pattern): names.tolist() for pattern, names in at_fault},
        )

"""The figures of a run on tags, as one table."""

import pandas as pd

from labelsift.data.tag_format import YES
from labelsift.runs.record import Record

COLUMNS = ["tag", "missing", "wrong", "precision", "recall"]


def tag_table(record: Record) -> pd.DataFrame:
    """`missing` and `wrong` count flags. The others are on the test split, or else out of fold."""
    rows = []
    for tag, figures in record.figures.items() if record.tags is not None else ():
        wrong, scores = figures.counts["mislabeled"] - figures.missing_tags, figures.per_class[YES]
        rows.append((tag, figures.missing_tags, wrong, scores["precision"], scores["recall"]))
    return pd.DataFrame(rows, columns=COLUMNS)

"""Several people's labels for one image."""

import hashlib
from collections.abc import Sequence

import pandas as pd


def vote_table(
    paths: Sequence[str], annotators: Sequence[str] | None, labels: Sequence[str | None]
) -> pd.DataFrame | None:
    """Return a sorted row for each vote, or None if the rows only give each image one label.

    A row that is repeated counts once if it names its annotator. Without annotators, equal rows are
    equal votes, unless no two rows of an image differ: then the table was merely joined to itself.
    """
    votes = pd.DataFrame({"path": paths, "annotator": annotators or "", "label": labels}).dropna()
    distinct = votes.drop_duplicates()
    if distinct["annotator"].nunique() < 2 and distinct["path"].is_unique:
        return None
    votes = votes[(votes["annotator"] == "") | votes.index.isin(distinct.index)]
    return votes.sort_values(["path", "annotator", "label"], ignore_index=True)


def leading_labels(votes: pd.DataFrame) -> pd.DataFrame:
    """Return the path and label of each image's commonest vote; a tie gives several rows."""
    counts = votes.groupby(["path", "label"], sort=False).size().reset_index(name="votes")
    return counts[counts["votes"] == counts.groupby("path", sort=False)["votes"].transform("max")]


def majority(votes: pd.DataFrame) -> dict[str, str]:
    """Return each image's majority vote.

    A checksum breaks ties, so that they favour no class and do not depend on the order of the rows.
    """
    leading = leading_labels(votes)
    pairs = zip(leading["path"].tolist(), leading["label"].tolist(), strict=True)
    return dict(sorted(pairs, key=lambda pair: _checksum(*pair)))


def majority_after_merging(
    votes: pd.DataFrame, paths: Sequence[str], labels: Sequence[str | None]
) -> list[str | None]:
    """Return the majority among `votes` whose classes have merged; "" is a dropped class.

    An image keeps its label of `labels` in a tie, so that renaming a class changes no other label.
    """
    leading, winners = leading_labels(votes), majority(votes)
    tied = set(zip(leading["path"].tolist(), leading["label"].tolist(), strict=True))
    return [
        label if (path, label or "") in tied else winners.get(path) or None
        for path, label in zip(paths, labels, strict=True)
    ]


def _checksum(path: str, label: str) -> bytes:
    return hashlib.blake2s(f"{path}\0{label}".encode()).digest()

"""The votes behind each label, as the page shows them."""

from typing import Any

import pandas as pd

CLASSES_SHOWN, ANNOTATORS_SHOWN = 6, 8
KEY = ["attribute", "split", "path"]


def vote_tallies(votes: pd.DataFrame, samples: pd.DataFrame) -> list[dict[str, Any]]:
    """Return, for each sample, the number of votes and who voted for its commonest classes."""
    votes = votes[votes["path"].isin(samples["path"])]
    voters: dict[tuple, dict[str, list[str]]] = {}
    for *key, annotator, label in votes[[*KEY, "annotator", "label"]].to_numpy():
        voters.setdefault(tuple(key), {}).setdefault(label, []).append(annotator)
    return [_tally(voters.get(tuple(key), {})) for key in samples[KEY].to_numpy()]


def _tally(voters: dict[str, list[str]]) -> dict[str, Any]:
    commonest = sorted(voters.items(), key=lambda item: -len(item[1]))[:CLASSES_SHOWN]
    return {
        "vote_count": sum(map(len, voters.values())),
        "votes": [
            {
                "label": name,
                "count": len(who),
                "annotators": [*filter(None, who)][:ANNOTATORS_SHOWN],
            }
            for name, who in commonest
        ],
    }

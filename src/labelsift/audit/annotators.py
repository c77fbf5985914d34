"""What the votes say about each annotator."""

import numpy as np
import pandas as pd
from scipy.stats import beta

from labelsift.audit.records import Votes


def annotator_table(votes: Votes, consensus: np.ndarray) -> pd.DataFrame:
    """Return a row for each annotator, from the agreement of their votes with the consensus."""
    named = votes.annotators >= 0
    annotators, right = votes.annotators[named], (votes.labels == consensus[votes.rows])[named]
    counts = np.bincount(annotators, minlength=votes.n_annotators)
    hits = np.bincount(annotators, right, votes.n_annotators)
    accuracy = beta(hits + 1, counts - hits + 1)
    return pd.DataFrame(
        {
            "annotator": np.arange(votes.n_annotators),
            "votes": counts,
            "accuracy": accuracy.mean(),
            "accuracy_low": accuracy.ppf(0.05),
            "accuracy_high": accuracy.ppf(0.95),
            "confuses": -1,
            "confused_with": -1,
            "pattern": "",
        }
    )

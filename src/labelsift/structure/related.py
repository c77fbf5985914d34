"""Which copies inherited one label, and so are no independent evidence of it."""

import numpy as np
import pandas as pd

from labelsift.audit.records import NO_LABEL

SERIES = 3  # this many different files of one picture are a series
MIN_MIXED, MIXED_SHARE = 5, 0.1  # series with mixed labels, to assume labelling by file


def label_sources(pictures: np.ndarray, digests: np.ndarray, given: np.ndarray) -> np.ndarray:
    """Return a number for each row, shared by the copies that may have inherited one label.

    Augmented versions inherit theirs, and so always agree. Where many series disagree, as
    exposures of one part may, each file was labelled for itself and is evidence for the others.
    """
    files = np.unique(digests, return_inverse=True)[1]
    table = pd.DataFrame({"file": files, "label": np.where(given == NO_LABEL, np.nan, given)})
    distinct = table.groupby(pictures).nunique()
    series = distinct[distinct["file"] >= SERIES]
    if (series["label"] > 1).sum() < max(MIN_MIXED, MIXED_SHARE * len(series)):
        return pictures
    apart = np.where(np.isin(pictures, series.index), pictures.max() + 1 + files, pictures)
    return np.unique(apart, return_inverse=True)[1]

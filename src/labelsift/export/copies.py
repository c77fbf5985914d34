"""Which copies of a picture an export leaves out."""

import pandas as pd

from labelsift.export.labels import is_exported

LEAK, SPARE_COPY = "copy of a held-out image", "copy of another image"


def leaks(samples: pd.DataFrame) -> pd.Series:
    """Mask the training rows whose picture the validation or test split has."""
    in_training = samples["split"] == "train"
    return in_training & samples["picture"].isin(samples["picture"][~in_training])


def spare_copies(samples: pd.DataFrame) -> pd.Series:
    """Mask all files of each picture in a split but one, whose labels are the most certain."""
    kept = samples[is_exported(samples)]
    certainty = 2 * kept["trusted"] + (kept["label"] != "") + kept["p_clean"]
    by_file = certainty.groupby([kept["split"], kept["picture"], kept["path"]]).sum()
    best = by_file.groupby(level=["split", "picture"]).idxmax()
    files = pd.MultiIndex.from_frame(samples[["split", "picture", "path"]])
    return pd.Series(files.isin(by_file.index) & ~files.isin(best.tolist()), samples.index)

"""How good held-out predictions are: by class, by pair of classes, and by confidence."""

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_fscore_support

THRESHOLDS = (0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


def per_class(held_out: pd.DataFrame, classes: list[str]) -> dict[str, dict[str, float | None]]:
    """Return each class's number of images, precision and recall; None where it is undefined.

    Here and below, `held_out` has the columns label, prediction and confidence.
    """
    labels, predictions = (
        pd.Index(classes).get_indexer(pd.Index(held_out[name])) for name in ("label", "prediction")
    )
    precision, recall, _, images = precision_recall_fscore_support(
        labels, predictions, labels=range(len(classes)), average=None, zero_division=np.nan
    )
    return {
        name: {
            "images": int(images[number]),
            "precision": None if np.isnan(precision[number]) else float(precision[number]),
            "recall": None if np.isnan(recall[number]) else float(recall[number]),
        }
        for number, name in enumerate(classes)
    }


def confusion(held_out: pd.DataFrame) -> pd.DataFrame:
    """Return the cells of the confusion matrix that are not 0."""
    cells = held_out.groupby(["attribute", "label", "prediction"]).size()
    return cells.rename("images").reset_index()


def coverage(held_out: pd.DataFrame) -> list[dict[str, float]]:
    """Return, for each minimum confidence, the share of images that reach it and their accuracy."""
    right = held_out["label"] == held_out["prediction"]
    kept = {threshold: held_out["confidence"] >= threshold for threshold in THRESHOLDS}
    return [
        {"confidence": threshold, "coverage": rows.mean(), "accuracy": right[rows].mean()}
        for threshold, rows in kept.items()
        if rows.any()
    ]

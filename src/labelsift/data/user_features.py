"""Embeddings and out-of-fold probabilities that the user brings, in place of a backbone's."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from labelsift.data.classes import respell
from labelsift.data.tables.table import as_text
from labelsift.data.wording import some
from labelsift.errors import LabelsiftError

USER_FEATURES = "own features"  # stands in for the name of the backbone
LEAST_PROBABILITY = 1e-6


@dataclass(frozen=True)
class UserFeatures:
    features: np.ndarray
    logits: np.ndarray | None  # of `pred_probs`
    source: str  # of the features: "features", or "pred_probs" where those are all there is

    @classmethod
    def of(cls, features: Any, pred_probs: Any, count: int, classes: list[str]) -> "UserFeatures":
        if pred_probs is None:
            return cls(as_matrix(features, "features", count), None, "features")
        probabilities = as_probabilities(pred_probs, "pred_probs", count, classes)
        logits = np.log(probabilities.clip(LEAST_PROBABILITY))
        if features is None:
            return cls(np.sqrt(probabilities), logits, "pred_probs")
        return cls(as_matrix(features, "features", count), logits, "features")

    def subset(self, rows: np.ndarray | list[int]) -> "UserFeatures":
        logits = None if self.logits is None else self.logits[rows]
        return UserFeatures(self.features[rows], logits, self.source)


def as_matrix(values: Any, name: str, count: int | None) -> np.ndarray:
    try:
        values = values.detach().float().cpu() if hasattr(values, "detach") else values
        matrix = np.array(values, np.float32, order="C")
    except (TypeError, ValueError) as error:
        raise LabelsiftError(f"`{name}` must be a dense array of numbers: {error}") from error
    if matrix.ndim != 2 or not matrix.size or count not in (None, len(matrix)):
        rows = "each image" if count is None else f"each of the {count:,} rows of the DataFrame"
        raise LabelsiftError(f"`{name}` has the shape {matrix.shape}. Give one row for {rows}.")
    if not (finite := np.isfinite(matrix).all(1)).all():
        raise LabelsiftError(f"Row {finite.argmin()} of `{name}` holds NaN or infinity.")
    return matrix


def as_probabilities(values: Any, name: str, count: int | None, classes: list[str]) -> np.ndarray:
    """Return a column for each of `classes`. A DataFrame's columns are found by their names."""
    if isinstance(values, pd.DataFrame):
        spellings = respell([as_text(title) for title in values.columns], known=classes)[0]
        titles = dict(zip(spellings, values.columns, strict=True))
        if missing := [label for label in classes if label not in titles]:
            raise LabelsiftError(f"`{name}` has no column for the classes {some(missing)}.")
        values = values[[titles[label] for label in classes]]
    elif all(label.isdecimal() for label in classes) and classes != sorted(classes, key=int):
        raise LabelsiftError(
            f"The classes are numbers, which sort as {some(classes, 3)} when read as text. Give "
            f"`{name}` as a DataFrame, with the classes as its columns."
        )
    matrix = as_matrix(values, name, count)
    if matrix.shape[1] != len(classes):
        raise LabelsiftError(
            f"`{name}` has {matrix.shape[1]:,} columns for {len(classes):,} classes. Give one for "
            f"each, in the order {some(classes)}."
        )
    if matrix.min() < 0 or np.abs(matrix.sum(1) - 1).max() > 0.02:
        raise LabelsiftError(f"The rows of `{name}` must be probabilities that sum to 1.")
    return matrix

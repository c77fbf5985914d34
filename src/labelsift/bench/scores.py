"""Percentages of right predictions and right flags."""

from typing import Any

import numpy as np
from torch import Tensor

from labelsift import metrics
from labelsift.bench.task import Part

Percentages = dict[str, Any]


def percent(hits: np.ndarray) -> float | None:
    return metrics.percent(metrics.share(hits))


def hits(outputs: list[Tensor], labels: np.ndarray, best: int = 1) -> np.ndarray:
    """Return whether each label is among the `best` classes, shaped (images, attributes)."""
    pairs = zip(outputs, labels.T, strict=True)
    return np.stack(
        [metrics.top_k_hits(output.cpu().numpy(), true, best) for output, true in pairs], 1
    )


def on_held_out(outputs: list[Tensor], part: Part) -> Percentages:
    return {"held_out": percent(hits(outputs, part.labels)[part.labels >= 0])}


def on_test(test: list[Tensor], part: Part) -> Percentages:
    """Score each attribute's outputs. An image counts as right only if all attributes are."""
    true = part.labels
    right, labelled = hits(test, true), true >= 0
    whole = labelled.all(1)
    recalls = list(map(_recalls, right.T, true.T))
    return {
        "accuracy": percent(np.all(right[whole], axis=1)),
        "top-5": percent(np.all(hits(test, true, 5)[whole], axis=1)),
        "attributes": [percent(r[known]) for r, known in zip(right.T, labelled.T, strict=True)],
        "balanced": [percent(of_attribute) for of_attribute in recalls],
        "lowest_recall": [percent(np.sort(of_attribute)[:1]) for of_attribute in recalls],
    }


def _recalls(right: np.ndarray, true: np.ndarray) -> np.ndarray:
    """Return the recall of each class that has test images. Their mean is the balanced accuracy."""
    return np.array([right[true == label].mean() for label in np.unique(true[true >= 0])])


def detection(flagged: np.ndarray, noisy: np.ndarray) -> Percentages:
    measures = metrics.precision, metrics.recall
    return {measure.__name__: metrics.percent(measure(noisy, flagged)) for measure in measures}

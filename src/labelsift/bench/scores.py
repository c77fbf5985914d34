"""Percentages of right predictions and right flags."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from labelsift.bench.task import Part

Scores = dict[str, Any]


def percent(hits: np.ndarray) -> float | None:
    return round(100 * float(hits.mean()), 2) if len(hits) else None


def hits(outputs: list[Tensor], labels: np.ndarray, best: int = 1) -> np.ndarray:
    """(n, attributes): whether the label is among the `best` classes."""
    ranked = [output.topk(min(best, output.shape[1])).indices.cpu() for output in outputs]
    wanted = torch.from_numpy(labels).T[..., None]
    return torch.stack([(r == w).any(1) for r, w in zip(ranked, wanted, strict=True)], 1).numpy()


def on_held_out(outputs: list[Tensor], part: Part) -> Scores:
    return {"held_out": percent(hits(outputs, part.labels)[part.labels >= 0])}


def on_test(test: list[Tensor], part: Part) -> Scores:
    """From each attribute's outputs. An image counts as right only if all attributes are."""
    true = part.labels
    right, labelled = hits(test, true), true >= 0
    whole = labelled.all(1)
    return {
        "accuracy": percent(np.all(right[whole], axis=1)),
        "top-5": percent(np.all(hits(test, true, 5)[whole], axis=1)),
        "attributes": [percent(r[known]) for r, known in zip(right.T, labelled.T, strict=True)],
    }


def detection(flagged: np.ndarray, noisy: np.ndarray) -> Scores:
    return {"precision": percent(noisy[flagged]), "recall": percent(flagged[noisy])}

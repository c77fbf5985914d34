"""Limits for methods that store a matrix of classes by classes, or of images by classes."""

from typing import Any

from torch import Tensor

from labelsift.audit.records import Labels
from labelsift.config import Settings
from labelsift.engine.method import Method
from labelsift.engine.plan import Plan
from labelsift.errors import LabelsiftError

MAX_CLASSES = 2000
MAX_CELLS = 250_000_000  # images times classes: 1 GB a table
MATRIX_RATES = {"sgd": 0.1, "adamw": 0.05}  # the network's own rate may be far too low


class TableMethod(Method):
    @classmethod
    def check(cls, settings: Settings, labels: Labels) -> None:
        count, classes = len(labels.given), labels.n_classes
        if classes > MAX_CLASSES or count * classes > MAX_CELLS:
            raise LabelsiftError(
                f"{settings.method} takes up to {MAX_CLASSES:,} classes and {MAX_CELLS:,} images "
                f"times classes; here are {count:,} images in {classes:,} classes. "
                "Use --method auto."
            )


def transition_matrix_group(matrix: Tensor, plan: Plan) -> dict[str, Any]:
    """Return the optimiser group of a transition matrix, whose decay is part of the loss."""
    rate = MATRIX_RATES[plan.optimizer] * plan.rate_scale
    return {"params": [matrix], "lr": rate, "weight_decay": 0.0}

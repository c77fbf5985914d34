"""What the comparison methods share."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from labelsift.audit.records import NO_LABEL, Labels
from labelsift.config import Settings
from labelsift.engine.job import Job
from labelsift.engine.method import Method, Snapshot, Task
from labelsift.errors import LabelsiftError
from labelsift.methods.cross_entropy import CrossEntropy
from labelsift.ops.noise_units import FLOOR

MIN_TRUSTED = 2  # batch norm needs two


class PerRowLoss(Method):
    """A method that is defined by a loss for each row. Trusted rows get plain cross-entropy."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.settings = task.settings.baselines

    def row_losses(self, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        raise NotImplementedError

    def loss(self, features: Tensor, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        labels = labels.clamp_min(0)  # rows without a label weigh nothing
        losses = self.row_losses(logits, labels, indices)
        losses = torch.where(self.trusted[indices], cross_entropies(logits, labels), losses)
        return (losses * self.weights[indices]).mean()


def cross_entropies(logits: Tensor, targets: Tensor) -> Tensor:
    return functional.cross_entropy(logits, targets, reduction="none")


def pick(table: Tensor, labels: Tensor) -> Tensor:
    """Return each row's entry for its label."""
    return table.gather(1, labels[:, None])[:, 0]


def floored_log(probabilities: Tensor) -> Tensor:
    return probabilities.clamp_min(FLOOR).log()


def train_cross_entropy(job: Job) -> list[Snapshot]:
    return job.run(job.methods(CrossEntropy)).learner.snapshots


@torch.no_grad()
def probabilities_of(snapshot: Snapshot) -> Tensor:
    return snapshot.head(snapshot.features()).softmax(1).cpu()


def only_trusted(labels: Labels) -> Labels:
    """Keep the labels of the trusted rows of known classes, and unlabel all others."""
    inside = np.where(labels.trusted < labels.n_classes, labels.trusted, NO_LABEL)
    return Labels.plain(inside, labels.n_classes)


def require_trusted(settings: Settings, usable: np.ndarray) -> None:
    if (count := int(usable.sum())) < MIN_TRUSTED:
        raise LabelsiftError(
            f"{settings.method} needs trusted labels for at least {MIN_TRUSTED} labelled images "
            f"of each attribute, and has {count}. Give a table of them with --trusted, or use "
            "--method auto."
        )

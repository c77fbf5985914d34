"""Patrini et al. 2017, "Making Deep Neural Networks Robust to Label Noise"."""

from copy import deepcopy

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from labelsift.audit.records import Labels
from labelsift.config import Settings
from labelsift.engine.job import Job
from labelsift.engine.method import Method, Task
from labelsift.errors import LabelsiftError
from labelsift.methods.baselines.base import PerRowLoss, floored_log, pick
from labelsift.methods.early_stopping import BestProbabilities
from labelsift.methods.tables import TableMethod

FIRST_MODEL = "first model"
# Of the absolute weights that backward correction gives to one label. Among ten classes, even flips
# need 2.4 at a rate of 40%, and 4.6 at 60%.
LARGEST_WEIGHT = 5
IDENTITY_STEPS = 20
LEAST_SHARE_KEPT = 0.5  # the least ratio of a class's estimated share to its share of the labels


def estimate_transitions(probabilities: Tensor, percentile: float, shares: Tensor) -> Tensor:
    """Estimate row i from class i's anchor: its most confident row below the percentile.

    The percentile is for a class that holds a tenth of the rows. It moves with the classes'
    `shares`, or the anchor of a small class would lie outside it.
    """
    above = ((100 - percentile) / 10 * shares.double()).clamp(max=1) * (len(probabilities) - 1)
    ranks = ((above + 1e-6).long() + (percentile < 100)).clamp(max=len(probabilities) - 1)
    ranked = probabilities.topk(int(ranks.max()) + 1, 0).indices
    return probabilities[ranked.gather(0, ranks[None])[0]]


def moderated(
    transitions: Tensor, least_identity_share: float, label_counts: Tensor | None
) -> Tensor:
    """Mix the matrix with as little of the identity as keeps the weights of its inverse moderate.

    A weak first model gives a nearly singular estimate, which cannot tell some classes apart.
    An estimate can also explain all labels of a class by errors of the others, and that class would
    never be predicted. With `label_counts`, the mixing goes on until each keeps enough of them.
    """
    identity = torch.eye(len(transitions), dtype=torch.float64)
    for share in np.linspace(least_identity_share, 1, IDENTITY_STEPS + 1):
        mixed = transitions.double().lerp(identity, share)
        inverse, singular = torch.linalg.inv_ex(mixed)
        if singular or inverse.abs().sum(1).max() > LARGEST_WEIGHT:
            continue
        if (
            label_counts is None
            or (label_counts @ inverse >= LEAST_SHARE_KEPT * label_counts).all()
        ):
            break
    return mixed


class WithTransitions(PerRowLoss, TableMethod):
    """Needs a transition matrix: from the settings, or estimated by an early-stopped model."""

    transitions: Tensor

    def __init__(self, task: Task, transitions: Tensor) -> None:
        super().__init__(task)
        self.constant("transitions", self.guarded(transitions).float())

    def guarded(self, transitions: Tensor) -> Tensor:
        """Moderate an estimate, and believe a matrix from the settings."""
        return moderated(transitions, 0, self.label_counts()) if self.estimated else transitions

    @property
    def estimated(self) -> bool:
        return self.settings.transitions is None

    def label_counts(self) -> Tensor:
        return self.labels[self.labels >= 0].bincount(minlength=self.n_classes).double()

    @classmethod
    def check(cls, settings: Settings, labels: Labels) -> None:
        super().check(settings, labels)
        if (rows := settings.baselines.transitions) is None:
            return
        square = {len(rows), *map(len, rows)} == {labels.n_classes}
        if not square or not np.allclose(np.sum(rows, 1), 1, atol=0.02):
            raise LabelsiftError(
                f"transitions under [baselines] needs {labels.n_classes} rows of as many numbers, "
                "in the order of the sorted classes. A row is a true class, and sums to 1."
            )

    @classmethod
    def prepare(cls, job: Job) -> list[Method]:
        if (configured := job.settings.baselines.transitions) is not None:
            return [cls(task, torch.tensor(configured)) for task in job.tasks()]
        first = job.earlier(FIRST_MODEL, deepcopy(job.network), job.labels)
        models = list(map(BestProbabilities, first.tasks()))
        first.run(models)
        percentile, methods = job.settings.baselines.anchor_percentile, list[Method]()
        for model in models:
            probabilities = model.probabilities.cpu()
            transitions = estimate_transitions(probabilities, percentile, probabilities.mean(0))
            methods.append(cls(model.task, transitions))
        return methods


class Forward(WithTransitions):
    def row_losses(self, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        return -floored_log(pick(logits.softmax(1) @ self.transitions, labels))


class Backward(WithTransitions):
    inverse: Tensor

    def __init__(self, task: Task, transitions: Tensor) -> None:
        super().__init__(task, transitions)
        self.constant("inverse", self.transitions.inverse())

    def guarded(self, transitions: Tensor) -> Tensor:
        """Moderate a matrix from the settings too, because it has to be inverted."""
        counts = self.label_counts() if self.estimated else None
        return moderated(transitions, self.settings.backward_identity_share, counts)

    def loss(self, features: Tensor, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        """Sum the absolute estimates of the loss on each true class, after Lu et al. 2020.

        The inverse has negative entries, so a network could lower the plain sum without limit by
        memorising the labels. An estimate that was clipped at zero would stop teaching its class.
        """
        labels = labels.clamp_min(0)  # rows without a label weigh nothing
        as_given = functional.one_hot(labels, self.n_classes)
        targets = torch.where(self.trusted[indices, None], as_given, self.inverse[labels])
        losses = -targets * logits.log_softmax(1) * self.weights[indices, None]
        return losses.mean(0).abs().sum()

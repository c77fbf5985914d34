"""Patrini et al. 2017, "Making Deep Neural Networks Robust to Label Noise"."""

from copy import deepcopy

import numpy as np
import torch
from torch import Tensor

from labelsift.audit.records import Labels
from labelsift.config import Settings
from labelsift.engine.job import Job
from labelsift.engine.method import Method, Task
from labelsift.errors import LabelsiftError
from labelsift.methods.baselines.base import PerRowLoss, floored_log, pick
from labelsift.methods.early_stopping import BestProbabilities
from labelsift.methods.tables import TableMethod

FIRST_MODEL = "first model"
LARGEST_CONDITION = 1e7  # beyond it, the inverse is all rounding error in float32


def estimate_transitions(probabilities: Tensor, percentile: float, shares: Tensor) -> Tensor:
    """Estimate row i from class i's anchor: its most confident row below the percentile.

    The percentile is for a class that holds a tenth of the rows. It moves with the classes'
    `shares`, or the anchor of a small class would lie outside it.
    """
    above = ((100 - percentile) / 10 * shares.double()).clamp(max=1) * (len(probabilities) - 1)
    ranks = ((above + 1e-6).long() + (percentile < 100)).clamp(max=len(probabilities) - 1)
    ranked = probabilities.topk(int(ranks.max()) + 1, 0).indices
    return probabilities[ranked.gather(0, ranks[None])[0]]


class WithTransitions(PerRowLoss, TableMethod):
    """Needs a transition matrix: from the settings, or estimated by an early-stopped model."""

    transitions: Tensor

    def __init__(self, task: Task, transitions: Tensor) -> None:
        super().__init__(task)
        self.constant("transitions", transitions)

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
        share = self.settings.backward_identity_share
        mixed = (share * torch.eye(self.n_classes) + (1 - share) * transitions).double()
        if not torch.linalg.cond(mixed) < LARGEST_CONDITION:
            raise LabelsiftError(
                "backward cannot invert the transition matrix: the first model does not tell "
                "some classes apart. In a --config file, raise backward_identity_share under "
                "[baselines] (try 0.5) and add --overwrite, or use --method forward."
            )
        self.constant("inverse", mixed.inverse().float())

    def row_losses(self, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        # Without the floor, the terms of negative weight would fall without end.
        return -(self.inverse[labels] * floored_log(logits.softmax(1))).sum(1)

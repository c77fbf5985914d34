"""Liu et al. 2020, "Early-Learning Regularization Prevents Memorization of Noisy Labels"."""

import torch
from torch import Tensor

from labelsift.engine.method import Task
from labelsift.methods.baselines.base import PerRowLoss, cross_entropies
from labelsift.methods.tables import TableMethod

MAX_PROBABILITY = 1 - 1e-4  # keeps the logarithm finite


class EarlyLearning(PerRowLoss, TableMethod):
    targets: Tensor  # each row's running mean of its own predictions

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.register_buffer("targets", torch.zeros(len(self.labels), self.n_classes))

    def row_losses(self, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        """Return cross-entropy plus λ log(1 − p·t)."""
        settings, probabilities = self.settings, logits.softmax(1)
        targets = probabilities.detach().lerp(self.targets[indices], settings.elr_momentum)
        self.targets[indices] = targets
        agreement = (probabilities.clamp(max=MAX_PROBABILITY) * targets).sum(1)
        return cross_entropies(logits, labels) + settings.elr_weight * (1 - agreement).log()

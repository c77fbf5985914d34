"""Zhang and Sabuncu 2018, "Generalized Cross Entropy Loss"."""

import torch
from torch import Tensor

from labelsift.engine.method import EpochFigures, Snapshot, Task
from labelsift.methods.baselines.base import PerRowLoss, cross_entropies
from labelsift.methods.class_centres import BLOCK

FIRST_PRUNING, PRUNING_INTERVAL = 40 / 120, 10 / 120  # shares of the run
KEEP_ABOVE = 0.5


class GeneralizedCrossEntropy(PerRowLoss):
    kept: Tensor

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        plan = self.plan
        self.prunings = range(
            plan.length(FIRST_PRUNING), plan.epochs, plan.length(PRUNING_INTERVAL)
        )
        self.register_buffer("kept", torch.ones(len(self.labels), dtype=torch.bool))

    def row_losses(self, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        q = self.settings.gce_q  # (1 - p^q) / q, by way of log p so that p = 0 has a gradient
        return -torch.expm1(-q * cross_entropies(logits, labels)) / q * self.kept[indices]

    def after_epoch(self, snapshot: Snapshot) -> EpochFigures:
        if self.settings.gce_truncate and snapshot.epoch in self.prunings:
            tables = (snapshot.features(), self.labels.clamp_min(0), self.kept)
            for features, labels, kept in zip(*(t.split(BLOCK) for t in tables), strict=True):
                kept.copy_((-cross_entropies(snapshot.head(features), labels)).exp() > KEEP_ABOVE)
        return {}

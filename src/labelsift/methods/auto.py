"""The default method where a network is trained: audit, learn the corrected targets, repeat."""

import torch
from torch import Tensor

from labelsift.audit.records import Verdicts
from labelsift.engine.method import Figures, Method, Snapshot, Task
from labelsift.ops.losses import reweighted_softmax_loss


class Auto(Method):
    chances: Tensor  # of the three verdicts
    suggested: Tensor
    classes: Tensor
    shares: Tensor
    audits: Tensor

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        labels, settings, plan = task.labels, task.settings, task.plan
        self.record, self.settings = labels, settings
        first = 0 if settings.mode == "finetune" else plan.length(settings.auto.warm_up)
        self.schedule = range(first, plan.epochs + 1, plan.length(settings.auto.interval))
        count = len(labels.given)
        self.register_buffer("chances", torch.eye(3)[0].repeat(count, 1))
        self.register_buffer("suggested", self.labels.clamp_min(0))
        self.register_buffer("audits", torch.tensor(0))

    @property
    def flagged(self) -> Tensor:
        return (self.chances.argmax(1) != 0) & (self.labels >= 0)

    def loss(self, features: Tensor, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        weights = self.weights[indices]
        clean, mislabeled, _ = self.chances[indices].T
        return reweighted_softmax_loss(logits, labels, weights * clean) + reweighted_softmax_loss(
            logits, self.suggested[indices], weights * mislabeled
        )

    def before_training(self, snapshot: Snapshot) -> None:
        self.after_epoch(snapshot)

    def after_epoch(self, snapshot: Snapshot) -> Figures:
        if snapshot.epoch in self.schedule:
            self._audit(snapshot.features())
        return {}

    def _audit(self, features: Tensor) -> None:
        from labelsift.audit import audit

        found = audit(
            features.cpu().numpy(), self.record, self.settings.balance, self.settings.seed
        )
        self.audits += 1
        self.chances.lerp_(
            torch.as_tensor(found.verdicts.probabilities).to(self.chances), 1 / self.audits
        )
        self.suggested.copy_(torch.as_tensor(found.verdicts.suggested))

    def verdicts(self, snapshot: Snapshot) -> Verdicts:
        return Verdicts(self.chances.cpu().numpy(), self.suggested.cpu().numpy())

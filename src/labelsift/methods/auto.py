"""The default method where a network is trained: audit, learn the corrected targets, repeat."""

import torch
from torch import Tensor

from labelsift.audit import audit
from labelsift.audit.records import Verdicts
from labelsift.audit.scores import width_for
from labelsift.engine.method import Figures, Method, Snapshot, Task
from labelsift.progress import showing


class Auto(Method):
    """A network comes to vouch for the labels it has memorised, and its features with it.

    So the verdicts are the mean of all audits, of which the first were made before that.
    """

    chances: Tensor  # of the three verdicts
    suggested: Tensor
    rivals: Tensor  # the other classes that a row resembles,
    rival_shares: Tensor  # and how a wrong label's weight is spread over them
    audits: Tensor

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        settings, plan = task.settings, task.plan
        first = 0 if settings.mode == "finetune" else plan.length(settings.auto.warm_up)
        self.schedule = range(first, plan.epochs + 1, plan.length(settings.auto.interval))
        shape = len(self.labels), width_for(self.n_classes)
        chances = torch.eye(3)[2 * self.known_outsiders.long()]
        self.register_buffer("chances", chances)
        self.register_buffer("suggested", self.labels.clamp_min(0))
        self.register_buffer("rivals", torch.zeros(shape, dtype=torch.int32))
        self.register_buffer("rival_shares", torch.zeros(shape))
        self.register_buffer("audits", torch.tensor(0))

    @property
    def flagged(self) -> Tensor:
        return (self.chances[:, 0] < 0.5) & (self.labels >= 0)

    def loss(self, features: Tensor, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        """Cross-entropy with the label, its rivals and, for an outsider, all classes alike."""
        clean, mislabeled, outside = self.chances[indices].T
        trusted, log_chances = self.trusted[indices], logits.log_softmax(1)
        own = log_chances.gather(1, labels.clamp_min(0)[:, None])[:, 0]
        rivals = log_chances.gather(1, self.rivals[indices].long()) * self.rival_shares[indices]
        inside = torch.where(trusted, own, clean * own + mislabeled * rivals.sum(1))
        push = self.task.settings.auto.push_weight * outside * log_chances.mean(1)
        known = (labels >= 0) | self.known_outsiders[indices]
        return -(self.weights[indices] * inside + known * push).mean()

    def before_training(self, snapshot: Snapshot) -> None:
        self.after_epoch(snapshot)

    def after_epoch(self, snapshot: Snapshot) -> Figures:
        if snapshot.epoch in self.schedule:
            self._audit(snapshot.features())
        return {}

    def _audit(self, features: Tensor) -> None:
        with showing(False):
            found = audit(features.cpu().numpy(), self.task.labels, seed=self.plan.seed)
        self.audits += 1
        chances = torch.as_tensor(found.verdicts.probabilities).to(self.chances)
        self.chances.lerp_(chances, 1 / int(self.audits))
        self.suggested.copy_(torch.as_tensor(found.verdicts.suggested))
        self.rivals.copy_(torch.as_tensor(found.looks.classes))
        shares = torch.as_tensor(found.looks.chances).to(self.rival_shares) + 1e-12
        shares *= self.rivals != self.labels[:, None]
        self.rival_shares.copy_(shares / shares.sum(1, keepdim=True))

    def verdicts(self, snapshot: Snapshot) -> Verdicts:
        found = Verdicts(self.chances.cpu().numpy(), self.suggested.cpu().numpy().copy())
        rival = self.rivals.gather(1, self.rival_shares.argmax(1, keepdim=True))[:, 0].cpu().numpy()
        given, free = self.task.labels.given, ~self.trusted.cpu().numpy()
        for kind, classes in enumerate((given, rival)):  # the last audit may have judged otherwise
            rows = free & (given >= 0) & (found.kinds == kind)
            found.suggested[rows] = classes[rows]
        return found

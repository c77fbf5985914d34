"""The default method where a network is trained: audit, learn the corrected targets, repeat."""

import torch
from torch import Tensor
from torch.nn import functional

from labelsift.audit import audit
from labelsift.audit.records import Verdicts
from labelsift.audit.scores import width_for
from labelsift.engine.method import Figures, Method, Snapshot, Task
from labelsift.ops.losses import contrastive_loss, reweighted_softmax_loss
from labelsift.progress import showing


class Auto(Method):
    """A network comes to vouch for the labels it has memorised, and its features with it.

    So the verdicts are the mean of all audits, of which the first were made before that.
    """

    chances: Tensor  # of the three verdicts
    suggested: Tensor
    looks: Tensor  # the classes that a row resembles
    look_chances: Tensor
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
        self.register_buffer("looks", torch.zeros(shape, dtype=torch.int32))
        self.register_buffer("look_chances", torch.zeros(shape))
        self.register_buffer("audits", torch.tensor(0))

    @property
    def flagged(self) -> Tensor:
        return (self.chances[:, 0] < 0.5) & (self.labels >= 0)

    def loss(self, features: Tensor, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        settings, weights = self.task.settings.auto, self.weights[indices]
        clean, mislabeled, outside = self.chances[indices].T
        outsiders, log_chances = self.known_outsiders[indices], logits.log_softmax(1)
        withheld = self._withheld(indices)
        strange = torch.where(outsiders, 1, outside / (mislabeled + outside + 1e-6)) * withheld
        looks = log_chances.gather(1, self.looks[indices].long()) * self.look_chances[indices]
        guessed = settings.guess_weight * weights * (withheld.float() - strange) * looks.sum(1)
        pushed = settings.push_weight * strange * log_chances.mean(1)
        apart = contrastive_loss(
            functional.normalize(features), labels, withheld, hardest=0.5 if self.audits else 1.0
        )
        believed = reweighted_softmax_loss(logits, labels, weights * ~withheld)
        return believed - (guessed + pushed).mean() + settings.contrastive_weight * apart

    def _withheld(self, rows: Tensor | slice) -> Tensor:
        doubted = self.chances[rows, 0] < 1 - self.task.settings.auto.doubt
        return (doubted & ~self.trusted[rows] & (self.labels[rows] >= 0)) | self.known_outsiders[
            rows
        ]

    def before_training(self, snapshot: Snapshot) -> None:
        self.after_epoch(snapshot)

    def after_epoch(self, snapshot: Snapshot) -> Figures:
        if snapshot.epoch in self.schedule:
            self._audit(snapshot.features())
        return {}

    def _audit(self, features: Tensor) -> None:
        with showing(False):
            found = audit(features.cpu().numpy(), self.task.labels, seed=self.plan.seed)
        chances = torch.as_tensor(found.verdicts.probabilities).to(self.chances)
        fair = (
            self._withheld(slice(None)) | (chances[:, 0] < self.chances[:, 0]) | (self.labels < 0)
        )
        self.chances.lerp_(chances, fair[:, None] * 0.5 if self.audits else 1.0)
        self.audits += 1
        self.suggested.copy_(torch.as_tensor(found.verdicts.suggested))
        self.looks.copy_(torch.as_tensor(found.looks.classes))
        self.look_chances.copy_(torch.as_tensor(found.looks.chances))

    def verdicts(self, snapshot: Snapshot) -> Verdicts:
        found = Verdicts(self.chances.cpu().numpy(), self.suggested.cpu().numpy().copy())
        rival = self.look_chances.masked_fill(self.looks == self.labels[:, None], -1).argmax(1)
        rival = self.looks.gather(1, rival[:, None])[:, 0].cpu().numpy()
        given, free = self.task.labels.given, ~self.trusted.cpu().numpy()
        for kind, classes in enumerate((given, rival)):  # the last audit may have judged otherwise
            rows = free & (given >= 0) & (found.kinds == kind)
            found.suggested[rows] = classes[rows]
        return found

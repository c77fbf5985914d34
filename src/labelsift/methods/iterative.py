"""Wang et al. 2018, "Iterative Learning with Open-set Noisy Labels"."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from labelsift.audit.records import Verdicts
from labelsift.engine.method import EpochFigures, Method, Snapshot, Task
from labelsift.methods.class_centres import ClassCentres, detector_verdicts
from labelsift.ops.lof import PcLOF
from labelsift.ops.losses import contrastive_loss, reweighted_softmax_loss

LARGEST_SHARE = 0.5  # LOF assumes that most of a class is clean


class Iterative(Method):
    noisiness: Tensor  # pcLOF at the latest detection
    detections: Tensor
    shares: Tensor  # each class's noise rate, as estimated at the first detection

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.settings = settings = task.settings.iterative
        plan = task.plan
        schedule = range(
            plan.length(settings.warm_up), plan.epochs + 1, plan.length(settings.interval)
        )
        self.schedule = {"no-detection": schedule[:0], "detect-once": schedule[:1]}.get(
            settings.ablation, schedule
        )
        self.pclof = PcLOF(len(self.labels), settings.neighbours)
        self.register_buffer("noisiness", self.known_outsiders.float())
        self.register_buffer("detections", torch.tensor(0))
        self.register_buffer("shares", torch.zeros(self.n_classes))
        if settings.ablation == "new-class":
            self.unknown_weight = nn.Parameter(torch.zeros(1, task.feature_size))
            self.unknown_bias = nn.Parameter(torch.zeros(1))

    @property
    def flagged(self) -> Tensor:
        return self.noisiness > 0.5

    def loss(self, features: Tensor, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        """Return equation 1, or what an ablation of table 4 leaves of it."""
        settings, weights = self.settings, self.weights[indices]
        noisiness = self.noisiness[indices]
        noisy = noisiness > 0.5
        if settings.ablation == "new-class":
            unknown = functional.linear(features, self.unknown_weight, self.unknown_bias)
            labels = labels.masked_fill(noisy, self.n_classes)
            return reweighted_softmax_loss(torch.cat([logits, unknown], 1), labels, weights)
        if settings.ablation in ("zero-weight", "remove"):
            weights = weights * ~noisy
        elif settings.ablation != "full-weight":
            weights = weights * torch.where(noisy, 1 - noisiness, 1)
        loss = reweighted_softmax_loss(logits, labels, weights)
        if settings.ablation == "remove":
            return loss
        # Until a detection has been made, the hardest pairs are those with wrong labels.
        hardest = torch.where(self.detections > 0, settings.hardest_pairs, 1.0)
        embeddings = functional.normalize(features)
        return loss + settings.contrastive_weight * contrastive_loss(
            embeddings,
            labels,
            noisy,
            margin=settings.margin,
            squared_hinge=settings.squared_hinge,
            hardest=hardest,
            pull_weight=settings.pull_weight,
        )

    def after_epoch(self, snapshot: Snapshot) -> EpochFigures:
        if snapshot.epoch in self.schedule:
            self._detect(functional.normalize(snapshot.features()))
        return {}

    def _detect(self, embeddings: Tensor) -> None:
        noisiness = self.pclof(embeddings, self.labels, self._shares(embeddings))
        self.noisiness.copy_(torch.where(self.trusted, self.known_outsiders, noisiness))
        self.detections += 1

    def _shares(self, embeddings: Tensor) -> Tensor | None:
        """Return the share of each class to flag, or None for the paper's threshold."""
        if self.settings.flag == "threshold":
            return None
        if self.settings.flag != "estimated":
            return torch.full((self.n_classes,), self.settings.flag)
        if not self.detections:  # later, memorised images lie at the centre of their label
            centres = ClassCentres(embeddings, self.labels, ~self.flagged, self.n_classes)
            self.shares.copy_(centres.misplaced_shares().clamp(max=LARGEST_SHARE))
        return self.shares

    def verdicts(self, snapshot: Snapshot) -> Verdicts | None:
        if not self.detections:
            return None
        return detector_verdicts(self, snapshot, self.noisiness)

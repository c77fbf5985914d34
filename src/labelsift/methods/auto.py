"""The default method. From scratch it audits, learns the labels that pass, and repeats."""

import numpy as np
import torch
from torch import Tensor

from labelsift.audit.config import Config
from labelsift.config import Settings
from labelsift.config.modes import MODES
from labelsift.engine.job import Job
from labelsift.engine.method import EpochFigures, Method, Snapshot, Task
from labelsift.methods import auto_finetune, network_training
from labelsift.methods.audited import Audited
from labelsift.methods.interface import BaselineModel, Problem, Trained
from labelsift.methods.memorisation import MemorisationCheck
from labelsift.methods.protected import protected_rows
from labelsift.ops.losses import reweighted_softmax_loss

UNCHECKED_WARM_UP = 0.3  # for a set that is too small to hold out labels
NEW_AUDIT_SHARE = 0.5
NEWEST_SHARE = 0.3  # in the running mean of the outputs, as in A2NL
OUTPUT_SHARE = 0.6  # of the mean of past outputs in the target of a label that is taught
SUPPORT = 2  # the odds of a label that the network supports, as a multiple of those by chance


def _outsider_share(probabilities: Tensor) -> Tensor:
    """Return each row's probability of being an outsider, given that its label is wrong."""
    _, mislabeled, p_outsider = probabilities.T
    return p_outsider / (mislabeled + p_outsider).clamp_min(1e-6)


class Auto(Audited):
    """A doubted label is withheld, unless the network supports it or its row is protected. As far
    as its image is an outsider, it learns to resemble no class.

    Audits start when the network begins to memorise. Until then wrong labels harm it less than the
    loss of the right ones that an audit of weak features doubts.

    A network comes to vouch for the labels it has memorised, and its features with it. So a later
    audit may raise the doubt of any label, but never lower it for one that has been believed.
    Likewise an image whose label is withheld comes to look like an outsider, so a later audit never
    raises its share of that verdict.
    """

    withholds_doubted_labels = True

    outputs: Tensor  # the network's probabilities of the candidates: a running mean over the epochs
    protected: Tensor  # rows that are taught even if doubted
    audits: Tensor
    first_audit: Tensor  # its epoch; the last one, until memorisation is noticed

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        check, warm_up = MemorisationCheck(task.labels, self.plan.seed), self.settings.warm_up
        self.memorisation = check if warm_up is None and check.held_out.any() else None
        longest_warm_up = 1.0 if self.memorisation else warm_up or UNCHECKED_WARM_UP
        self.register_buffer("first_audit", torch.tensor(self.plan.length(longest_warm_up)))
        self.register_buffer("outputs", torch.zeros(self.candidates.shape))
        self.register_buffer("protected", torch.zeros_like(self.trusted))
        self.register_buffer("audits", torch.tensor(0))

    @property
    def schedule(self) -> range:
        """The epochs after which the labels are audited."""
        interval = self.plan.length(self.settings.interval)
        return range(int(self.first_audit), self.plan.epochs + 1, interval)

    @classmethod
    def needs_network(cls, settings: Settings) -> bool:
        return MODES[settings.mode].trains_backbone

    @classmethod
    def run(cls, problem: Problem) -> Trained:
        if not cls.needs_network(problem.settings):
            features = np.asarray(problem.inputs)
            # The audit predicts out of fold, so the comparison is fair even without a test set.
            baselines: list[BaselineModel | None] = [BaselineModel(features)] * len(problem.labels)
            return Trained(features=features, early_features=features, baselines=baselines)
        if MODES[problem.settings.mode].pretrained:
            return auto_finetune.train(problem)
        # Features learned from scratch are too weak for the audit's classifier, so heads predict.
        return network_training.train(cls, problem)

    @classmethod
    def prepare(cls, job: Job) -> list[Method]:
        kind = auto_finetune.AutoFinetune if MODES[job.settings.mode].pretrained else cls
        return [kind(task) for task in job.tasks()]

    def loss(self, features: Tensor, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        settings, weights = self.settings, self.weights[indices]
        if self.memorisation:
            weights = weights * ~(self.memorisation.held_out[indices] & (self.audits == 0))
        doubted = self._doubted(indices) & ~self.protected[indices]
        outsider = _outsider_share(self.probabilities[indices])
        outsider = torch.where(self.known_outsiders[indices], 1, outsider) * doubted
        log_probabilities = logits.log_softmax(1)
        candidates, guesses = self.candidates[indices].long(), self.candidate_probabilities[indices]
        on_candidates, outputs = log_probabilities.gather(1, candidates), self.outputs[indices]
        newest = on_candidates.detach().exp() * (guesses > 0)
        self.outputs[indices] = outputs.lerp(newest, NEWEST_SHARE)

        # By this step's output, since a running mean would keep choosing the rows it chose first.
        p_given = log_probabilities.detach().gather(1, labels.clamp_min(0)[:, None])[:, 0].exp()
        supported = p_given > SUPPORT / (SUPPORT + self.n_classes - 1)
        taught = torch.where(doubted, supported * (1 - outsider), 1)
        softened = OUTPUT_SHARE * taught * ~self.trusted[indices] * (self.audits > 0)
        return (
            reweighted_softmax_loss(logits, labels, weights * (taught - softened))
            - (weights * softened * (outputs * on_candidates).sum(1)).mean()
            - settings.push_weight * (outsider * log_probabilities.mean(1)).mean()
        )

    def _doubted(self, rows: Tensor | slice) -> Tensor:
        doubted = self.probabilities[rows, 0] < 1 - self.settings.doubt
        free = ~self.trusted[rows] & (self.labels[rows] >= 0)
        return (doubted & free) | self.known_outsiders[rows]

    def after_epoch(self, snapshot: Snapshot) -> EpochFigures:
        if self.memorisation and not self.audits and self.memorisation.has_begun(snapshot):
            self.first_audit.fill_(snapshot.epoch)
        if snapshot.epoch in self.schedule:
            self._audit_labels(snapshot)
        if self.audits:
            p_given = (self.outputs * (self.candidates == self.labels[:, None])).sum(1)
            self.protected.copy_(protected_rows(p_given, self.labels))
        return {}

    def _audit_labels(self, snapshot: Snapshot) -> None:
        # Withholding a right label costs less than memorising a wrong one, so the network takes the
        # most doubtful view that the evidence allows. The network itself is the second fit.
        audited = self.audit(snapshot, Config(recursive=False), "highest")
        if self.audits:
            p_clean = torch.as_tensor(audited.verdicts.probabilities[:, 0]).to(self.probabilities)
            doubted = self._doubted(slice(None))
            fair = doubted | (self.labels < 0) | (p_clean < self.probabilities[:, 0])
            highest_share = _outsider_share(self.probabilities).masked_fill(~doubted, 1)
            earlier = self.candidates.clone()
            self.take(audited, fair[:, None] * NEW_AUDIT_SHARE)
            self._limit_outsider_share(highest_share)
            self._move_outputs(earlier)
        else:
            self.take(audited)
            self.outputs.copy_(self.candidate_probabilities)
        self.audits += 1

    def _limit_outsider_share(self, highest: Tensor) -> None:
        """Move any excess from "out of set" to "mislabeled"."""
        _, mislabeled, p_outsider = self.probabilities.T
        excess = (p_outsider - highest * (mislabeled + p_outsider)).relu()
        mislabeled += excess
        p_outsider -= excess

    def _move_outputs(self, earlier: Tensor) -> None:
        """Move the running outputs from the `earlier` candidates to those of the new audit."""
        moved = torch.zeros_like(self.outputs)
        for classes, outputs in zip(earlier.T, self.outputs.T, strict=True):
            moved += outputs[:, None] * (self.candidates == classes[:, None])
        self.outputs.copy_(moved * (self.candidate_probabilities > 0))

"""After Vahdat 2017, "Toward Robustness against Label Noise", with noisy data only.

A reconstruction: one exact softmax over (true class, given label) takes the place of the paper's
binary units and Gibbs sampling.
"""

from copy import deepcopy

import torch
from torch import Tensor, nn

from labelsift.engine.method import Snapshot, Task
from labelsift.methods.baselines.base import floored_log
from labelsift.methods.baselines.loss_correction import WithTransitions
from labelsift.ops.noise_units import FLOOR

PENALTY = 2.5e-4


class CnnCrf(WithTransitions):
    log_guide: Tensor

    def __init__(self, task: Task, transitions: Tensor) -> None:
        super().__init__(task, transitions)
        guide = self.transitions / self.transitions.sum(0).clamp_min(FLOOR)
        self.constant("log_guide", floored_log(guide))
        self.pair_scores = nn.Parameter(torch.zeros(self.n_classes, self.n_classes))
        self.label_scores = nn.Parameter(torch.zeros(self.n_classes))

    def guide_strength(self) -> float:
        """Return 99 in the first epoch, falling to 0.5 at a third of the run."""
        epoch = int(self.progress * self.plan.epochs)
        share = 0.99 - epoch / (self.plan.epochs / 2)
        return max(0.5, share / (1 - share))

    @torch.no_grad()
    def true_class_probabilities(self, logits: Tensor, labels: Tensor, strength: float) -> Tensor:
        scores = logits + (self.pair_scores + strength * self.log_guide).T[labels]
        return (scores / (1 + strength)).softmax(1)

    def row_losses(self, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        scores = self.pair_scores + self.label_scores
        log_total = (logits + scores.logsumexp(1)).logsumexp(1, keepdim=True)
        log_joint = logits + scores.T[labels] - log_total
        return -(
            self.true_class_probabilities(logits, labels, self.guide_strength()) * log_joint
        ).sum(1)

    def loss(self, features: Tensor, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        penalty = PENALTY * self.pair_scores.square().sum()
        return super().loss(features, logits, labels, indices) + penalty

    @torch.no_grad()
    def predictor(self, snapshot: Snapshot) -> nn.Module:
        """Return the head summed over given labels, which adds a constant to each logit."""
        head = deepcopy(snapshot.head)
        head.get_parameter("bias").add_((self.pair_scores + self.label_scores).logsumexp(1))
        return head

"""`auto` on a pretrained backbone: audit its features, and learn the posterior."""

import torch
from torch import Tensor
from torch.nn import functional

from labelsift.engine.method import Snapshot
from labelsift.methods.audited import Audited
from labelsift.ops.losses import reweighted_softmax_loss


class AutoFinetune(Audited):
    def before_training(self, snapshot: Snapshot) -> None:
        self.take(self.audit(snapshot))

    def loss(self, features: Tensor, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        """Teach the posterior squared, so that a faint doubt does not blur a label."""
        clean, mislabeled, outside = self.probabilities[indices].T
        trusted = self.trusted[indices]  # then `labels` holds the true class
        clean, mislabeled = torch.where(trusted, 1, clean), mislabeled * ~trusted
        candidates, weights = self.candidates[indices].long(), self.weights[indices]
        others = self.candidate_probabilities[indices] * (candidates != labels[:, None])
        posterior = torch.cat([clean[:, None], mislabeled[:, None] * _summing_to_1(others)], 1)
        targets = _summing_to_1(posterior.square()) * ((1 - outside) * weights)[:, None]
        log_probabilities = logits.log_softmax(1)
        outside = outside * ((labels >= 0) | self.known_outsiders[indices])
        return (
            reweighted_softmax_loss(logits, labels, targets[:, 0])
            - (targets[:, 1:] * log_probabilities.gather(1, candidates)).sum(1).mean()
            - self.settings.push_weight * (outside * log_probabilities.mean(1)).mean()
        )


def _summing_to_1(rows: Tensor) -> Tensor:
    return functional.normalize(rows, p=1)

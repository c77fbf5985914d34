"""Feng et al. 2022, "SSR: An Efficient and Robust Framework for Learning with Unknown Label Noise".

Without the paper's optional loss for feature consistency.
"""

import torch
from torch import Tensor
from torch.nn import functional

from labelsift.engine.method import EpochFigures, Snapshot, Task
from labelsift.methods.baselines.base import cross_entropies, pick
from labelsift.methods.tables import TableMethod

MIXUP = 4  # both parameters of the beta distribution
MAX_VOTERS, BLOCK = 20_000, 1024  # rows; all against all would be quadratic


def balanced_vote(features: Tensor, labels: Tensor, n_classes: int, neighbours: int) -> Tensor:
    """Return whether each label leads among the row's neighbours, weighed by class size."""
    voters = (labels >= 0).nonzero().flatten()
    voters = voters[:: len(voters) // MAX_VOTERS + 1]
    bank, votes = functional.normalize(features[voters]), labels[voters]
    sizes = votes.bincount(minlength=n_classes).clamp_min(1)
    # More neighbours than half an average class would reach into other classes.
    count, agreed = max(1, min(neighbours, len(voters) // n_classes // 2)), []
    for rows, row_labels in zip(features.split(BLOCK), labels.split(BLOCK), strict=True):
        near = votes[(rows @ bank.T).topk(count, sorted=False).indices]
        scores = rows.new_zeros(len(rows), n_classes).scatter_add_(1, near, 1 / sizes[near])
        agreed.append(pick(scores, row_labels.clamp_min(0)) == scores.amax(1))
    return torch.cat(agreed) & (labels >= 0)


class SelectAndRelabel(TableMethod):
    targets: Tensor  # the given labels, replaced by the prediction where that is confident
    selected: Tensor

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.settings = task.settings.baselines
        self.register_buffer("targets", self.labels.clone())
        self.register_buffer("selected", self.labels >= 0)

    def after_epoch(self, snapshot: Snapshot) -> EpochFigures:
        features, settings = snapshot.features(), self.settings
        confidence, predicted = snapshot.head(features).softmax(1).max(1)
        confident = (confidence > settings.ssr_relabel_above) & ~self.trusted & (self.labels >= 0)
        self.targets.copy_(torch.where(confident, predicted, self.labels))
        agreed = balanced_vote(features, self.targets, self.n_classes, settings.ssr_neighbours)
        if agreed.any():
            self.selected.copy_(agreed | (self.trusted & (self.labels >= 0)))
        return {"selected": int(self.selected.sum())}

    def sampler(self, rows: Tensor, batch_size: int, generator: torch.Generator) -> list[Tensor]:
        """Draw selected rows so that all classes are equally common."""
        chosen = self.selected.nonzero().flatten().cpu()
        classes = self.targets.cpu()[chosen]
        weights = 1 / classes.bincount()[classes]
        drawn = torch.multinomial(weights, len(rows), replacement=True, generator=generator)
        return super().sampler(chosen[drawn], batch_size, generator)

    def mixup(self, batches: int, generator: torch.Generator) -> Tensor:
        # The median of 2a - 1 uniform numbers is Beta(a, a); torch's Beta takes no generator.
        shares = torch.rand(batches, 2 * MIXUP - 1, generator=generator).median(1).values
        return shares.maximum(1 - shares)

    def loss(self, features: Tensor, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        row_loss, partner_loss = (
            cross_entropies(logits, self.targets[rows].clamp_min(0)) * self.selected[rows]
            for rows in (indices, indices.roll(1))
        )
        return partner_loss.lerp(row_loss, self.mixup_weight).mean()

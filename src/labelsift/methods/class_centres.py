"""Telling mislabeled images from outsiders, for detectors that only flag an image as noisy."""

import torch
from torch import Tensor
from torch.nn import functional

from labelsift.audit.records import Verdicts
from labelsift.engine.method import Method, Snapshot

BLOCK = 4096  # rows; a table of all rows by all classes may not fit in memory
FRINGE = 0.05  # the share of inliers that lie too far from their centre to count as fitting it


class ClassCentres:
    """The mean direction of the `inliers` of each class, from unit-length embeddings."""

    def __init__(self, embeddings: Tensor, labels: Tensor, inliers: Tensor, n_classes: int):
        self.embeddings, self.labels, self.n_classes = embeddings, labels, n_classes
        self.inliers = inliers & (labels >= 0)
        sums = embeddings.new_zeros(n_classes, embeddings.shape[1])
        sums.index_add_(0, labels[self.inliers], embeddings[self.inliers])
        self.centres = functional.normalize(sums)

    def nearest(self) -> tuple[Tensor, Tensor]:
        """Return each row's highest similarity to a centre, and the class of that centre."""
        best = [(block @ self.centres.T).max(1) for block in self.embeddings.split(BLOCK)]
        return torch.cat([b.values for b in best]), torch.cat([b.indices for b in best])

    def misplaced_shares(self) -> Tensor:
        """Return the share of each class that lies nearer to the centre of another."""
        labelled = self.labels >= 0
        misplaced = self.labels[labelled & (self.nearest()[1] != self.labels)]
        sizes = self.labels[labelled].bincount(minlength=self.n_classes)
        return misplaced.bincount(minlength=self.n_classes) / sizes.clamp_min(1)

    def fit_another_class(self) -> Tensor:
        """Return whether each row is as near to another class as inliers are to their own."""
        similarity, nearest = self.nearest()
        ranked = similarity[self.inliers].sort().values
        return (nearest != self.labels) & (similarity >= ranked[int(FRINGE * len(ranked))])


def detector_verdicts(method: Method, snapshot: Snapshot, noisiness: Tensor) -> Verdicts:
    """Return verdicts: a noisy image is mislabeled if it fits another class, else out of set."""
    features, labels, trusted = snapshot.features(), method.labels, method.trusted
    flagged = (noisiness > 0.5) & ~trusted
    centres = ClassCentres(functional.normalize(features), labels, ~flagged, method.n_classes)
    fits = centres.fit_another_class() if centres.inliers.any() else torch.zeros_like(flagged)
    probabilities = torch.stack([1 - noisiness, noisiness * fits, noisiness * ~fits], 1)
    suggestions = []
    for rows in torch.arange(len(labels), device=labels.device).split(BLOCK):
        logits = snapshot.head(features[rows])
        is_given_label = labels[rows, None] == torch.arange(method.n_classes, device=labels.device)
        excluded = is_given_label & (flagged & fits)[rows, None]
        suggestions.append(logits.masked_fill(excluded, -torch.inf).argmax(1))
    suggested = torch.where(trusted & (labels >= 0), labels, torch.cat(suggestions))

    given = torch.as_tensor(method.task.labels.given, device=labels.device)
    trusted_verdicts = torch.where(
        method.known_outsiders, 2, ((labels != given) & (given >= 0)).long()
    )
    probabilities[trusted] = functional.one_hot(trusted_verdicts[trusted], 3).to(probabilities)
    return Verdicts(probabilities.cpu().numpy(), suggested.cpu().numpy())

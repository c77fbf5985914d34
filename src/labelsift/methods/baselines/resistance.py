"""After Drory et al. 2018, "On the Resistance of Neural Nets to Label Noise".

A reconstruction: train with cross-entropy, and predict by a vote of the nearest training images.
"""

from torch import nn

from labelsift.engine.method import Snapshot
from labelsift.methods.cross_entropy import CrossEntropy
from labelsift.models.neighbour_vote import NeighbourVote


class Resistance(CrossEntropy):
    def predictor(self, snapshot: Snapshot) -> nn.Module:
        labelled = self.labels >= 0
        count = int(labelled.sum())
        k = min(self.task.settings.baselines.resistance_neighbours, count)
        head = NeighbourVote(count, self.task.feature_size, self.n_classes, k)
        head.features, head.labels = snapshot.features()[labelled], self.labels[labelled]
        return head

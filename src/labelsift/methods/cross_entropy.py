"""Standard training with cross-entropy on the given labels."""

from torch import Tensor

from labelsift.engine.method import Method
from labelsift.ops.losses import reweighted_softmax_loss


class CrossEntropy(Method):
    def loss(self, features: Tensor, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        return reweighted_softmax_loss(logits, labels, self.weights[indices])

"""Reed et al. 2014, "Training Deep Neural Networks on Noisy Labels with Bootstrapping"."""

from torch import Tensor

from labelsift.methods.baselines.base import PerRowLoss, cross_entropies

LABEL_WEIGHTS = {"hard": 0.8, "soft": 0.95}


class Bootstrap(PerRowLoss):
    def row_losses(self, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        kind = self.settings.bootstrap_targets
        weight = self.settings.bootstrap_label_weight or LABEL_WEIGHTS[kind]
        # Soft targets keep their gradient; without it they would only rescale cross-entropy.
        predicted = logits.argmax(1) if kind == "hard" else logits.softmax(1)
        on_predictions = cross_entropies(logits, predicted)
        return weight * cross_entropies(logits, labels) + (1 - weight) * on_predictions

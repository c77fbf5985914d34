"""After Liu et al. 2017, "Self-Error-Correcting Convolutional Neural Network".

A reconstruction: ever more labels are replaced, for one step, by the network's own prediction.
"""

import torch
from torch import Tensor

from labelsift.methods.baselines.base import PerRowLoss, cross_entropies


class SecCnn(PerRowLoss):
    def row_losses(self, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        confidence = (1 - self.progress) ** self.settings.sec_exponent
        kept = (torch.rand(len(labels), generator=self.generator) < confidence).to(labels.device)
        return cross_entropies(logits, torch.where(kept, labels, logits.argmax(1)))

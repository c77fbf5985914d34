"""Jindal et al. 2016, "Learning Deep Networks from Noisy Labels with Dropout Regularization"."""

import torch
from torch import Tensor, nn

from labelsift.engine.method import Task
from labelsift.methods.baselines.base import PerRowLoss, cross_entropies
from labelsift.methods.tables import TableMethod


class DropoutReg(PerRowLoss, TableMethod):
    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.noise_layer = nn.Parameter(torch.eye(self.n_classes))

    def row_losses(self, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        rate, probabilities = self.settings.dropout_rate, logits.softmax(1)
        kept = torch.rand(logits.shape, generator=self.generator) >= rate
        mask = kept.to(logits) / (1 - rate)
        if self.settings.dropout_on == "input":
            return cross_entropies((mask * probabilities) @ self.noise_layer.T, labels)
        return cross_entropies(mask * (probabilities @ self.noise_layer.T), labels)

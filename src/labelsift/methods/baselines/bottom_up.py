"""Sukhbaatar and Fergus 2014, "Learning from Noisy Labels with Deep Neural Networks"."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from labelsift.engine.method import Task
from labelsift.methods.baselines.base import PerRowLoss, floored_log, pick
from labelsift.methods.tables import TableMethod, transition_matrix_group
from labelsift.ops.noise_units import project_on_simplex, with_centred_gradient

# At the rate of A2NL's units, one batch moves this matrix so far that classes swap or vanish.
MATRIX_RATE = 0.01


class BottomUp(PerRowLoss, TableMethod):
    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.transitions = nn.Parameter(torch.eye(self.n_classes))

    def _matrix(self) -> Tensor:
        fixed = self.progress < self.settings.bottom_up_warm_up
        return self.transitions.detach() if fixed else with_centred_gradient(self.transitions)

    def row_losses(self, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        return -floored_log(pick(logits.softmax(1) @ self._matrix(), labels))

    def loss(self, features: Tensor, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        penalty = self.settings.bottom_up_decay / 2 * self._matrix().square().sum()
        return super().loss(features, logits, labels, indices) + penalty

    def param_groups(self) -> list[dict[str, Any]]:
        return [transition_matrix_group(self.transitions, self.plan) | {"lr": MATRIX_RATE}]

    @torch.no_grad()
    def after_step(self) -> None:
        self.transitions.copy_(project_on_simplex(self.transitions))

    def noise_units(self) -> np.ndarray:
        return self.transitions.detach().cpu().numpy()[None]

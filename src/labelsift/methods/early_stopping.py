"""Cross-entropy training with early stopping, before the network memorises the wrong labels."""

from copy import deepcopy

import torch
from torch import Tensor
from torch.nn import functional

from labelsift.engine.method import EpochFigures, Method, Snapshot, Task
from labelsift.methods.held_out import held_out_rows
from labelsift.models.network import Network
from labelsift.ops.losses import reweighted_softmax_loss

HELD_OUT = 0.1
MIN_ROWS = 10  # even so few show when a model starts to memorise


class EarlyStopped(Method):
    """Calls `keep` whenever the loss on the held-out given labels reaches a new minimum."""

    held_out: Tensor
    best_loss: Tensor

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        labels, groups = self.labels.numpy(), task.labels.groups
        held = held_out_rows(groups, labels, HELD_OUT, self.plan.seed, MIN_ROWS)
        self.constant("held_out", held)
        self.register_buffer("best_loss", torch.tensor(torch.inf))

    def loss(self, features: Tensor, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        weights = self.weights[indices] * ~self.held_out[indices]
        return reweighted_softmax_loss(logits, labels, weights)

    def after_epoch(self, snapshot: Snapshot) -> EpochFigures:
        if len(rows := self.held_out.nonzero().flatten()):
            logits = snapshot.head(snapshot.features_of(rows))
            if (loss := functional.cross_entropy(logits, self.labels[rows])) >= self.best_loss:
                return {}
            self.best_loss.copy_(loss)
        self.keep(snapshot)
        return {}

    def keep(self, snapshot: Snapshot) -> None:
        raise NotImplementedError


class BestProbabilities(EarlyStopped):
    probabilities: Tensor

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.register_buffer("probabilities", torch.zeros(len(self.labels), self.n_classes))

    def keep(self, snapshot: Snapshot) -> None:
        self.probabilities.copy_(snapshot.head(snapshot.features()).softmax(1))


class BestNetwork(EarlyStopped):
    def __init__(self, task: Task, network: Network) -> None:
        super().__init__(task)
        self.best, self._weights_now = deepcopy(network).requires_grad_(False), network.state_dict

    def keep(self, snapshot: Snapshot) -> None:
        self.best.load_state_dict(self._weights_now())

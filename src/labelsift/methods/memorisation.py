"""Noticing that a network has begun to memorise its labels, by those that it has not been shown."""

import numpy as np
import torch
from torch import Tensor, nn

from labelsift.audit.records import NO_LABEL, Labels
from labelsift.engine import distributed
from labelsift.engine.method import Snapshot
from labelsift.methods.held_out import MAX_ROWS, held_out_rows

HELD_OUT_SHARE = 0.1
# Any network fits its training labels a little better. The gap counts from either of these on.
SHARE_OF_SPREAD = 0.2  # of the standard deviation: a small effect by Cohen's d
SHARE_OF_ERROR = 0.07  # with few wrong labels, even memorising them all is no larger an effect


class MemorisationCheck(nn.Module):
    """Compares the probability of the given label on training rows and on held-out ones."""

    held_out: Tensor  # the mask of rows that must not be trained on; a small set has none

    def __init__(self, labels: Labels, seed: int) -> None:
        super().__init__()
        self._labels = np.where(labels.trusted == NO_LABEL, labels.given, NO_LABEL)
        held_out = held_out_rows(labels.groups, self._labels, HELD_OUT_SHARE, seed)
        trained = np.flatnonzero((self._labels != NO_LABEL) & ~held_out)
        self._trained_rows = np.random.default_rng(seed).permutation(trained)[:MAX_ROWS]
        self._held_out_rows = np.flatnonzero(held_out)
        self.register_buffer("held_out", torch.as_tensor(held_out), persistent=False)

    def has_begun(self, snapshot: Snapshot) -> bool:
        trained, held_out = (
            self._p_given(snapshot, rows) for rows in (self._trained_rows, self._held_out_rows)
        )
        spread = ((trained.var() + held_out.var()) / 2).sqrt()
        tolerated = min(SHARE_OF_SPREAD * spread, SHARE_OF_ERROR * (1 - held_out.mean()))
        # GPUs may round differently, and all processes must audit in the same epoch.
        return distributed.broadcast_object(bool(trained.mean() - held_out.mean() > tolerated))

    def _p_given(self, snapshot: Snapshot, rows: np.ndarray) -> Tensor:
        """Unlike the loss this is bounded, so a few wild outputs count little."""
        probabilities = snapshot.head(snapshot.features_of(torch.as_tensor(rows))).softmax(1).cpu()
        return probabilities[range(len(rows)), self._labels[rows]]

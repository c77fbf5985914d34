"""The papers' building blocks, for use in a training loop of your own."""

from labelsift.ops.lof import PcLOF, local_outlier_factor
from labelsift.ops.losses import contrastive_loss, reweighted_softmax_loss
from labelsift.ops.noise_units import NoiseUnits, recursive_targets

__all__ = [
    "NoiseUnits",
    "PcLOF",
    "contrastive_loss",
    "local_outlier_factor",
    "recursive_targets",
    "reweighted_softmax_loss",
]

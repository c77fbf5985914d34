"""Settings with every default of the mode filled in."""

from dataclasses import dataclass

import torch

from labelsift.config import Settings
from labelsift.config.modes import MODES
from labelsift.errors import LabelsiftError
from labelsift.models import cifar10_full
from labelsift.models.hardware import has_fast_bfloat16

CAFFE_RATES = (1e-3, 0.004)  # cifar10-full has no batch norm, and diverges at the usual rate
# Strong weight decay delays the memorisation of wrong labels. It adds up, so long runs get less.
DECAY_TIMES_STEPS = 10
WARM_UP_SHARE = 0.1  # share of the run in which the learning rate climbs
SMALLEST_BATCH = 16


@dataclass(frozen=True)
class Plan:
    epochs: int
    optimizer: str
    learning_rate: float
    weight_decay: float
    rate_drops: tuple[float, ...] | None
    batch_size: int
    rate_scale: float  # on every default learning rate, for a batch that was made smaller
    augmentation: str | None
    dtype: torch.dtype
    seed: int

    def rate_factor(self, done: float) -> float:
        """Return the factor on the learning rate when the share `done` of the run is over."""
        if self.rate_drops is not None:
            return 0.1 ** sum(done >= drop for drop in self.rate_drops)
        return min(done / WARM_UP_SHARE, (1 - done) / (1 - WARM_UP_SHARE))

    def length(self, share: float) -> int:
        """Return a share of the run in whole epochs."""
        return max(1, round(share * self.epochs))


def make_plan(settings: Settings, n_rows: int, device: torch.device) -> Plan:
    training, mode = settings.training, MODES[settings.mode]
    optimizer = training.optimizer or mode.optimizer
    rate, decay = mode.rates[optimizer]
    epochs = settings.epochs or mode.epochs
    batch_size = min(training.batch_size, max(SMALLEST_BATCH, n_rows // mode.min_steps_per_epoch))
    if settings.backbone == cifar10_full.NAME:
        rate, decay = CAFFE_RATES
    elif optimizer == "sgd" and not mode.pretrained:
        decay = min(decay, DECAY_TIMES_STEPS * batch_size / (epochs * n_rows))
    # A smaller batch has a noisier gradient, which AdamW allows for and SGD does not.
    rate_scale = batch_size / training.batch_size if optimizer == "sgd" else 1.0
    augmented = settings.augment and mode.trains_backbone
    return Plan(
        epochs=epochs,
        optimizer=optimizer,
        learning_rate=training.learning_rate or rate * rate_scale,
        weight_decay=decay if training.weight_decay is None else training.weight_decay,
        rate_drops=training.rate_drops,
        batch_size=batch_size,
        rate_scale=rate_scale,
        augmentation=training.augmentation if augmented else None,
        dtype=_dtype(settings, device),
        seed=settings.seed,
    )


def check_precision(settings: Settings) -> None:
    if MODES[settings.mode].trains_backbone and settings.precision == "int8":
        raise LabelsiftError("A network cannot be trained in int8. Leave the precision at auto.")


def _dtype(settings: Settings, device: torch.device) -> torch.dtype:
    if not MODES[settings.mode].trains_backbone:
        return torch.float32  # the setting is for the backbone; one hidden layer gains nothing
    if settings.precision != "auto":
        return getattr(torch, settings.precision)
    if has_fast_bfloat16(device):
        return torch.bfloat16
    return torch.float16 if device.type == "cuda" else torch.float32

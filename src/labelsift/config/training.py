"""Settings of the training loop and of single methods: the tables of a config file.

Lengths of time are shares of the run, so that a schedule scales with the number of epochs.
"""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field
from pydantic.dataclasses import dataclass

from labelsift.config.modes import MODES

STRICT = ConfigDict(extra="forbid", allow_inf_nan=False)

Count = Annotated[int, Field(ge=1)]
Width = Annotated[int, Field(ge=1, le=8192)]
Positive = Annotated[float, Field(gt=0)]
NotNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(gt=0, le=1)]
Ablation = Literal[
    "none", "full-weight", "zero-weight", "remove", "new-class", "detect-once", "no-detection"
]


@dataclass(frozen=True, config=STRICT)
class TrainingSettings:
    """[training]; what is None depends on the mode."""

    optimizer: Literal["sgd", "adamw"] | None = None
    learning_rate: Positive | None = None
    weight_decay: NotNegative | None = None
    batch_size: Annotated[int, Field(ge=2, le=8192)] = 128
    rate_drops: tuple[Share, ...] | None = None
    augmentation: Literal["shift", "imagenet"] = "shift"
    trainable_blocks: Count | Literal["all"] = 4
    widths: tuple[Width, Width, Width] | None = None
    feature_size: Width = 256
    rival: bool = True  # whether to train the baseline, for comparison on the test set


@dataclass(frozen=True, config=STRICT)
class IterativeSettings:
    """[iterative]"""

    warm_up: Share = 0.3
    interval: Share = 0.085
    neighbours: Share = 0.5
    flag: Annotated[float, Field(gt=0, lt=1)] | Literal["estimated", "threshold"] = "estimated"
    contrastive_weight: NotNegative = 3.0
    pull_weight: NotNegative = 0.1
    margin: Annotated[float, Field(gt=0, le=2)] = 1.4
    squared_hinge: bool = False
    hardest_pairs: Share = 0.5
    ablation: Ablation = "none"


@dataclass(frozen=True, config=STRICT)
class A2NLSettings:
    """[a2nl]"""

    units: Annotated[int, Field(ge=1, le=16)] = 3
    warm_up: Share | None = None  # by mode
    unit_length: Share = 0.08
    unit_decay: NotNegative = 1.0
    unit_decay_end: Share = 0.01  # of `unit_decay`
    unit_decay_growth: Annotated[float, Field(ge=1, le=10)] = 2.0
    rounds: Annotated[int, Field(ge=0)] = 4
    round_length: Share = 0.125
    alpha: Share = 0.8
    held_out: Annotated[float, Field(ge=0, le=0.5)] = 0.05

    def warm_up_in(self, mode: str) -> float:
        """Return `warm_up`, or the default of the mode if it is not set."""
        return self.warm_up or MODES[mode].a2nl_warm_up


@dataclass(frozen=True, config=STRICT)
class AutoSettings:
    """[auto]; all act from scratch, `push_weight` alone in fine-tuning, and none if frozen."""

    warm_up: Share | None = None  # until the network begins to memorise
    interval: Share = 0.17
    doubt: Share = 0.25
    push_weight: NotNegative = 0.3


@dataclass(frozen=True, config=STRICT)
class BaselineSettings:
    """[baselines]"""

    anchor_percentile: Annotated[float, Field(gt=0, le=100)] = 97.0
    transitions: tuple[tuple[NotNegative, ...], ...] | None = None
    backward_identity_share: Annotated[float, Field(ge=0, le=1)] = 0.0  # at least
    bootstrap_targets: Literal["hard", "soft"] = "hard"
    bootstrap_label_weight: Share | None = None  # 0.8 for hard targets, 0.95 for soft
    bottom_up_warm_up: Annotated[float, Field(ge=0, le=1)] = 0.3
    bottom_up_decay: NotNegative = 0.1
    dropout_rate: Annotated[float, Field(ge=0, lt=1)] = 0.1
    dropout_on: Literal["output", "input"] = "output"
    sec_exponent: NotNegative = 1.0
    gce_q: Share = 0.7
    gce_truncate: bool = False
    resistance_neighbours: Count = 100
    bundle_size: Count = 4
    distillation_label_weight: Annotated[float, Field(ge=0, le=1)] = 0.5
    elr_weight: NotNegative = 3.0
    elr_momentum: Annotated[float, Field(ge=0, lt=1)] = 0.7
    ssr_relabel_above: Share = 0.9
    ssr_neighbours: Count = 200


WANG_METHOD = {
    "warm_up": 0.02,
    "interval": 0.1,
    "flag": "threshold",
    "contrastive_weight": 1.0,
    "pull_weight": 1.0,
}
_WANG_SGD = {"optimizer": "sgd", "learning_rate": 0.01, "weight_decay": 1e-4, "batch_size": 128}


def _wang_imagenet(backbone: str) -> dict[str, Any]:
    return {
        "method": "iterative",
        "mode": "scratch",
        "backbone": backbone,
        "image_size": 224,
        "epochs": 100,
        "training": {**_WANG_SGD, "rate_drops": [0.3, 0.6, 0.8], "augmentation": "imagenet"},
        "iterative": WANG_METHOD,
    }


def _a2nl(units: int, base_epochs: int) -> dict[str, Any]:
    epochs = 140  # Caffe's schedule for this network; the paper names no total
    return {
        "method": "a2nl",
        "mode": "scratch",
        "backbone": "cifar10-full",
        "epochs": epochs,
        "augment": False,
        "training": {"batch_size": 100, "rate_drops": [120 / epochs, 130 / epochs]},
        "a2nl": {
            "units": units,
            "warm_up": base_epochs / epochs,
            "unit_length": 10 / epochs,
            "rounds": 4,
            "round_length": 15 / epochs,
            "held_out": 0.0,
        },
    }


# Config files by name: what a user writes goes on top of the preset.
PRESETS: dict[str, dict[str, Any]] = {
    "iterative-cifar10": {
        "method": "iterative",
        "mode": "scratch",
        "backbone": "conv6",
        "epochs": 100,
        "augment": False,
        "training": {**_WANG_SGD, "rate_drops": [0.4, 0.8]},
        "iterative": WANG_METHOD,
    },
    "iterative-resnet50": _wang_imagenet("resnet50"),
    "iterative-inception-v3": _wang_imagenet("inception_v3"),
    "a2nl-cifar10": _a2nl(units=5, base_epochs=30),
    "a2nl-svhn": _a2nl(units=4, base_epochs=20),
}

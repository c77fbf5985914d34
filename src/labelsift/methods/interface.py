"""What every method is given, and what it returns. `fit` and `bench` know nothing else of it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
import torch

from labelsift.audit.records import Labels, Verdicts
from labelsift.config import Settings
from labelsift.engine.loop import NetworkInputs, Observer
from labelsift.models.network import Network


@dataclass(frozen=True)
class Problem:
    """A training set with noisy labels, and the settings for learning from it."""

    inputs: NetworkInputs  # the frozen backbone's features, or images if the mode trains it
    labels: list[Labels]  # by attribute
    settings: Settings
    device: torch.device
    checkpoint: Path  # training resumes from this file if it exists
    pretrained_features: np.ndarray | None = None  # of the images, if the mode fine-tunes
    white_level: float | None = None  # of images with more than 8 bits
    # Whether there is a test set on which to compare the model with the baseline.
    has_test_set: bool = False
    # Called after each epoch. For attribute `a` it can read `learner.methods[a].flagged` and
    # `learner.snapshots[a].features()`.
    observe: Observer | None = None


@dataclass(frozen=True)
class BaselineModel:
    """The baseline: the same features or network, trained on the given labels."""

    features: np.ndarray  # of the training images
    network: Network | None = None  # which computes them, if the frozen backbone does not


@dataclass(frozen=True, kw_only=True)
class Trained:
    """What a method hands to the audit. Each list has one entry for each attribute."""

    features: np.ndarray  # (n, d) float32, of the training images
    early_features: np.ndarray  # from before the labels were memorised; the verdicts rest on these
    baselines: list[BaselineModel | None]  # None where there is nothing fair to compare on
    # If even the early features may vouch for wrong labels, the noise interval has no upper end.
    bounds_noise: bool = True
    # On the logits of the audit's classifier, where held-out images have calibrated it.
    logit_factors: list[float] | None = None


@dataclass(frozen=True, kw_only=True)
class TrainedNetwork(Trained):
    network: Network  # on the device, in evaluation mode
    features_of: Callable[[NetworkInputs], np.ndarray]  # of other inputs
    verdicts: list[Verdicts | None]  # of the method's detector, if any; only `bench` reads them
    history: list[list[dict[str, Any]]]  # a row for each epoch, counted from 1
    noise_units: list[np.ndarray | None]  # (units, true class, given label)
    predicts_by_audit: bool = False  # the audit's classifier predicts, and not the network's heads


@runtime_checkable
class OwnProcedure(Protocol):
    """A method class that does more or less than train one network with its loss."""

    def run(self, problem: Problem) -> Trained: ...

"""What every method is given, and what it returns. `fit` and `bench` know nothing else of it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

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


@dataclass(frozen=True)
class Trained:
    """What a method has learned. Each list has one entry for each attribute."""

    network: Network | None  # what was trained, if anything; on the device, in evaluation mode
    features: np.ndarray  # (n, d) float32, of the training images
    features_of: Callable[[NetworkInputs], np.ndarray]  # of other inputs
    predicts_by_audit: bool  # the audit's classifier predicts, and not the network's heads
    verdicts: list[Verdicts | None]  # of the method's detector, if any; only `bench` reads them
    history: list[list[dict[str, Any]]]  # a row for each epoch, counted from 1
    noise_units: list[np.ndarray | None]  # (units, true class, given label)
    baselines: list[BaselineModel | None]  # None where there is nothing fair to compare on
    early_features: np.ndarray  # from before the labels were memorised; the verdicts rest on these
    # Where even those may have learned wrong labels: how far up the noise interval must reach.
    highest_noise: list[float] | None = None
    # On the logits of the audit's classifier, where held-out images have calibrated it.
    logit_factors: list[float] | None = None

"""The ways of learning from noisy labels, and the one call that trains a network with them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from labelsift.audit.records import Labels, Verdicts
from labelsift.config import Settings
from labelsift.engine.learner import Learner
from labelsift.engine.loop import Engine, Inputs, Observer
from labelsift.engine.method import Method
from labelsift.engine.plan import Plan, make_plan
from labelsift.methods.a2nl import A2NL
from labelsift.methods.auto import Auto
from labelsift.methods.cross_entropy import CrossEntropy
from labelsift.methods.iterative import Iterative
from labelsift.models.network import Network

__all__ = ["Trained", "train"]


@dataclass(frozen=True)
class Trained:
    features: np.ndarray  # (n, d) float32, of the final network
    verdicts: list[Verdicts | None]  # None where the method has no detector of its own
    history: list[dict[str, Any]]  # one for each epoch, counted from 1, and attribute
    noise_units: list[np.ndarray | None]  # (units, true class, given label)


def train(
    network: Network,
    inputs: Inputs,
    labels: list[Labels],
    settings: Settings,
    device: torch.device,
    checkpoint: Path,
    observe: Observer | None = None,
) -> Trained:
    """Train `network` in place, going on from `checkpoint` if it exists.

    The network is left on `device`, in evaluation mode. `observe` is called after each epoch.
    """
    plan = make_plan(settings, len(inputs), device)
    methods = [_method(attribute, settings, plan, network.feature_size) for attribute in labels]
    engine = Engine(Learner(network, methods, plan), inputs, device)
    snapshots = engine.run(checkpoint, observe)
    with torch.no_grad():
        verdicts = [method.verdicts(last) for method, last in zip(methods, snapshots, strict=True)]
    features = snapshots[0].features().cpu().numpy()
    network.zero_grad()
    network.eval().to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    return Trained(features, verdicts, engine.history, [method.noise_units() for method in methods])


def _method(labels: Labels, settings: Settings, plan: Plan, feature_size: int) -> Method:
    if settings.method == "iterative":
        return Iterative(labels, settings.balance, settings.iterative, plan, feature_size)
    if settings.method == "a2nl":
        return A2NL(labels, settings.balance, settings.a2nl, plan)
    if settings.method == "auto":
        return Auto(labels, settings, plan)
    return CrossEntropy(labels, settings.balance)

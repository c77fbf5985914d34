"""The ways of learning from noisy labels, and the one call that trains a network with them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from labelsift.audit.records import Labels, Verdicts
from labelsift.config import Settings
from labelsift.engine.fixed_layers import FixedOutputs
from labelsift.engine.images import TrainingImages
from labelsift.engine.job import Job
from labelsift.engine.loop import NetworkInputs, Observer
from labelsift.engine.plan import check_precision
from labelsift.errors import LabelsiftError
from labelsift.methods.registry import METHODS
from labelsift.methods.rival import Rival, train_rivals
from labelsift.models.network import Network

__all__ = ["METHODS", "Trained", "check_labels", "check_settings", "predicts_by_audit", "train"]


@dataclass(frozen=True)
class Trained:
    network: Network
    features: np.ndarray  # (n, d) float32, of the final network
    verdicts: list[Verdicts | None]  # None where the method has no detector of its own
    history: list[dict[str, Any]]  # one for each epoch, counted from 1, and attribute
    noise_units: list[np.ndarray | None]  # (units, true class, given label)
    rivals: list[Rival]  # none, unless asked for


def predicts_by_audit(settings: Settings) -> bool:
    """Return whether the classifier is that of an audit, rather than the network's own head."""
    return settings.method == "auto" and settings.mode != "scratch"


def check_settings(settings: Settings) -> None:
    if settings.method not in METHODS:
        raise LabelsiftError(
            f"Unknown method {settings.method!r}. Give --method one of: {', '.join(METHODS)}."
        )
    check_precision(settings)


def check_labels(settings: Settings, labels: list[Labels]) -> None:
    """Refuse labels that the method cannot work with, before any image is read."""
    for attribute in labels:
        METHODS[settings.method].check(settings, attribute)


def train(
    network: Network,
    inputs: NetworkInputs,
    labels: list[Labels],
    settings: Settings,
    device: torch.device,
    checkpoint: Path,
    observe: Observer | None = None,
    with_rivals: bool = False,
) -> Trained:
    """Train `network` in place, going on from `checkpoint` if it exists.

    The network is left on `device`, in evaluation mode, with the heads that the method predicts
    with. `observe(epoch, learner)` is called after each epoch of the method's last run; for
    attribute `a` it can read `learner.methods[a].flagged` and `learner.snapshots[a].features()`.
    """
    job = Job(network, inputs, labels, settings, device, checkpoint)
    if network.fixed_layers and isinstance(inputs, TrainingImages):
        fixed = network.body[: network.fixed_layers]
        job = replace(job, inputs=FixedOutputs(inputs, fixed, job.plan.dtype))
    rivals = train_rivals(job) if with_rivals else []
    methods = job.methods(METHODS[settings.method])
    engine = job.run(methods, observe)
    snapshots = engine.learner.snapshots
    ends = list(zip(methods, snapshots, strict=True))
    with torch.no_grad():
        verdicts = [method.verdicts(last) for method, last in ends]
        features = snapshots[0].features().cpu().numpy()
        network.set_heads([method.predictor(last) for method, last in ends])
    network.eval().to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    units = [method.noise_units() for method in methods]
    return Trained(network, features, verdicts, engine.history, units, rivals)

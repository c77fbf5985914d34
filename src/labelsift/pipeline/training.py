"""The third stage of a fit: train with the chosen method, then judge each attribute's labels."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from labelsift import methods
from labelsift.audit import Audit, plain_training
from labelsift.audit.records import Verdicts
from labelsift.config import Settings
from labelsift.config.modes import MODES
from labelsift.engine.images import TrainingImages
from labelsift.engine.loop import NetworkInputs
from labelsift.inference.classifier import Classifier
from labelsift.methods import Problem, Trained
from labelsift.models.network import Network
from labelsift.pipeline.attributes import Attribute
from labelsift.pipeline.embedding import Features


@dataclass(frozen=True)
class AttributeResult:
    attribute: Attribute
    audit: Audit
    verdicts: Verdicts  # those of the method's detector where it has one, else the audit's
    history: list[dict[str, Any]]  # a row for each epoch, or for each round of the audit
    noise_units: np.ndarray | None
    baseline: Audit | None  # trained on the given labels, where the comparison is fair
    baseline_network: Network | None  # whose features `baseline` reads, if not the backbone's

    @property
    def plain(self) -> Audit | None:
        return self.baseline

    @property
    def rival(self) -> Network | None:
        return self.baseline_network


@dataclass(frozen=True)
class Fitted:
    classifier: Classifier
    features: np.ndarray  # of the training images, as the audit saw them
    results: list[AttributeResult]


def problem_of(
    features: Features, settings: Settings, device: torch.device, checkpoint: Path
) -> Problem:
    """Return the training split as a method takes it. Held-out splits are no part of it."""
    images = features.splits.train
    labels = [attribute.labels for attribute in features.splits.attributes]
    methods.check_labels(settings, labels)  # again: the trusted images may have been unreadable
    inputs: NetworkInputs = features.train.features
    if MODES[settings.mode].trains_backbone:
        inputs = TrainingImages(images.store, images.paths, features.preprocessing)
    return Problem(
        inputs,
        labels,
        settings,
        device,
        checkpoint,
        white_level=features.preprocessing.white_level,
        has_test_set=bool(features.splits.test),
    )


def judge_attributes(features: Features, problem: Problem, trained: Trained) -> Fitted:
    """Give every label a verdict, and assemble the classifier that the run stores."""
    settings, results = problem.settings, []
    for index, attribute in enumerate(features.splits.attributes):
        names = features.names[index] if features.names else None
        verdicts, audit = methods.judge(problem, trained, index, names)
        baseline, baseline_network = None, None
        if model := trained.baselines[index]:
            options = attribute.labels, settings.balance, settings.seed
            baseline, baseline_network = plain_training(model.features, *options), model.network
        history, noise_units = trained.history[index] or audit.history, trained.noise_units[index]
        results.append(
            AttributeResult(
                attribute, audit, verdicts, history, noise_units, baseline, baseline_network
            )
        )
    heads = [result.audit.head for result in results]
    classifier = Classifier(trained.network, heads, trained.predicts_by_audit)
    return Fitted(classifier, trained.features, results)

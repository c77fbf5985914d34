"""The fit stage: train with the chosen method, then judge each attribute's labels."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from labelsift import methods
from labelsift.audit import Audit
from labelsift.config import Settings
from labelsift.config.modes import MODES
from labelsift.engine.images import TrainingImages
from labelsift.engine.loop import NetworkInputs
from labelsift.inference.classifier import Classifier
from labelsift.methods import Problem, Trained, TrainedNetwork
from labelsift.models.network import Network
from labelsift.pipeline.attributes import Attribute
from labelsift.pipeline.refining import Features
from labelsift.targets.models import Options


@dataclass(frozen=True)
class Baseline:
    """The model that is trained on the given labels."""

    agreement: float  # with those labels, out of fold
    head: Any  # the attributes of a question share one
    predicted: np.ndarray | None  # the class of each training image, out of fold
    network: Network | None = None  # whose features `head` reads, if not the backbone's


@dataclass(frozen=True)
class AttributeResult:
    attribute: Attribute
    audit: Audit
    history: list[dict[str, Any]]  # a row for each epoch, or for each round of the audit
    baseline: Baseline | None  # where the comparison is fair
    noise_units: np.ndarray | None = None


@dataclass(frozen=True)
class Fitted:
    classifier: Classifier
    features: np.ndarray  # of the training images, as the audit saw them
    results: list[AttributeResult]
    as_classes: list[Audit]  # of `Splits.as_classes`


def problem_of(
    features: Features, settings: Settings, device: torch.device, checkpoint: Path
) -> Problem:
    """Return the training split as a method takes it. Held-out splits are no part of it."""
    images = features.splits.train
    labels = [attribute.labels for attribute in features.splits.as_classes]
    methods.check_labels(settings, labels)  # again: the trusted images may have been unreadable
    mode = MODES[settings.mode]
    inputs: NetworkInputs = features.train.features
    if mode.trains_backbone:
        inputs = TrainingImages(images.store, images.paths, features.embedder.preprocessing)
    return Problem(
        inputs,
        labels,
        settings,
        device,
        checkpoint,
        pretrained_features=features.train.features if mode.fine_tunes else None,
        white_level=features.embedder.preprocessing.white_level,
        has_test_set=bool(features.splits.test),
    )


def judge_attributes(features: Features, problem: Problem, trained: Trained) -> Fitted:
    """Give every label a verdict, and assemble the classifier that the run stores."""
    splits, settings, model = features.splits, problem.settings, features.splits.target.model
    options = Options(settings.balance, settings.seed, problem.device)
    results: list[AttributeResult] = []
    heads, as_classes = [], []
    for index, attributes in enumerate(splits.by_question.values()):
        labels = [attribute.labels for attribute in attributes]
        baselines: list[Baseline | None] = [None] * len(labels)
        if plain := trained.baselines[index]:
            baselines = [
                Baseline(*baseline, plain.network)
                for baseline in model.baselines(plain.features, labels, options)
            ]
        names = features.names[index] if features.names else None
        as_classes.append(methods.judge(problem, trained, index, names))
        audits = model.audits(trained.features, labels, as_classes[-1], options)
        heads.append(audits[0].head)
        results += map(AttributeResult, attributes, audits, (a.history for a in audits), baselines)
    if not isinstance(trained, TrainedNetwork):
        return Fitted(Classifier(None, heads, by_audit=True), trained.features, results, as_classes)
    results = [
        replace(result, history=history, noise_units=units)
        for result, history, units in zip(
            results, trained.history, trained.noise_units, strict=True
        )
    ]
    classifier = Classifier(trained.network, heads, trained.predicts_by_audit)
    return Fitted(classifier, trained.features, results, as_classes)

"""The third stage of a fit: a classifier, and one result for each attribute."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from labelsift import methods
from labelsift.audit import Audit, audit, plain_training
from labelsift.audit.records import NO_LABEL, Verdicts
from labelsift.config import Settings
from labelsift.engine.images import TrainingImages
from labelsift.engine.loop import NetworkInputs
from labelsift.inference.classifier import Classifier
from labelsift.models.network import Network, build_network
from labelsift.pipeline.attributes import Attribute
from labelsift.pipeline.embedding import Features


@dataclass(frozen=True)
class AttributeResult:
    attribute: Attribute
    audit: Audit
    verdicts: Verdicts  # the method's own where it has a detector, else the audit's
    plain: Audit | None  # the rival that believes every label, where the comparison is fair
    history: list[dict[str, Any]]  # a row for each epoch
    noise_units: np.ndarray | None = None
    rival: Network | None = None  # whose features `plain` reads, if not the frozen backbone's


@dataclass(frozen=True)
class Fitted:
    classifier: Classifier
    features: np.ndarray  # of the training images, as the audit saw them
    results: list[AttributeResult]


def train_network(
    features: Features, settings: Settings, device: torch.device, checkpoint: Path
) -> methods.Trained | None:
    if (settings.method, settings.mode) == ("auto", "frozen"):
        return None  # the audit is the whole method
    images, frozen = features.splits.train, features.train.features
    labels = [attribute.labels for attribute in features.splits.attributes]
    if features.train.unreadable:  # the only trusted images may have been among them
        methods.check_labels(settings, labels)
    counts, white_level = [own.n_classes for own in labels], features.preprocessing.white_level
    network = build_network(settings, counts, frozen.shape[1], white_level=white_level)
    inputs: NetworkInputs = frozen
    if network.preprocessing:
        inputs = TrainingImages(images.store, images.paths, network.preprocessing)
    # A network's accuracy on given labels is not held out, so a rival needs a test set.
    rivals = bool(network.preprocessing and features.splits.test and settings.training.rival)
    return methods.train(network, inputs, labels, settings, device, checkpoint, with_rivals=rivals)


def judge(features: Features, trained: methods.Trained | None, settings: Settings) -> Fitted:
    """Audit each attribute, on the features of the `trained` network if there is one."""
    places = range(len(features.splits.attributes))
    results = [_result(place, features, trained, settings) for place in places]
    heads = [result.audit.head for result in results]
    if trained is None:
        return Fitted(Classifier(None, heads), features.train.features, results)
    classifier = Classifier(trained.network, heads, methods.predicts_by_audit(settings))
    return Fitted(classifier, trained.features, results)


def _result(
    place: int, features: Features, trained: methods.Trained | None, settings: Settings
) -> AttributeResult:
    attribute, frozen = features.splits.attributes[place], features.train.features
    labels, names = attribute.labels, features.names[place] if features.names else None
    options = labels, settings.balance, settings.seed
    found = audit(trained.features if trained else frozen, *options, names=names)
    if trained is None:
        plain = plain_training(frozen, *options)
        return AttributeResult(attribute, found, found.verdicts, plain, found.history)

    if own := trained.verdicts[place]:
        free = labels.trusted == NO_LABEL
        verdicts = own.with_junk(found.junk * free).with_defaults(~found.judged, labels)
        found = replace(found, unanswered=verdicts.where(free, found.unanswered))
    else:
        if settings.mode == "frozen":
            # The backbone has memorised no label, and judges better. New images pass the neck.
            found = replace(audit(frozen, *options, names=names), head=found.head)
        verdicts = found.verdicts
    history = [row for row in trained.history if row["attribute"] == place]
    result = AttributeResult(attribute, found, verdicts, None, history, trained.noise_units[place])
    if trained.rivals:
        rival = trained.rivals[place]
        return replace(result, plain=plain_training(rival.features, *options), rival=rival.network)
    if settings.mode == "frozen" and features.splits.test:
        return replace(result, plain=plain_training(frozen, *options))
    return result

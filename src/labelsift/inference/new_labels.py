"""Verdicts on labelled images that training has not seen: the test split, and `check`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from labelsift.audit.config import DEFAULTS, Config
from labelsift.audit.interval import Interval
from labelsift.audit.likeness import Likeness
from labelsift.audit.new_labels import judge_new_labels
from labelsift.audit.records import NO_LABEL, Labels, Verdicts
from labelsift.audit.tags import judge_new_tags
from labelsift.data import Dataset
from labelsift.inference.classifier import Classifier
from labelsift.models.embedding import Embedded
from labelsift.runs.columns import Notes, joined_notes, verdict_columns
from labelsift.runs.results import OVERLAPPING_CLASSES
from labelsift.runs.votes import encode_votes, with_agreement
from labelsift.structure.faults import faults_of

UNKNOWN_CLASS = "unknown_class"


@dataclass(frozen=True)
class _Judged:
    """What the model says of one attribute's labels."""

    verdicts: Verdicts
    judged: np.ndarray
    noise_interval: Interval
    predicted: np.ndarray
    confidence: np.ndarray
    notes: Notes


def new_samples(
    images: Dataset,
    embedded: Embedded,
    classifier: Classifier,
    classes: dict[str, list[str]],
    array: Callable[[str], np.ndarray],
    config: Config = DEFAULTS,
) -> Iterator[tuple[pd.DataFrame, Interval]]:
    """Yield, for each attribute, a row for each image and the interval for its share of noise.

    `array` gives the run's arrays by name, and `config` holds the settings of its audit.
    """
    faults = faults_of(embedded.appearances, array("usual_appearance"))
    files = pd.DataFrame({"path": images.paths, "digest": embedded.digests.astype(str)})
    judge = _judge_classes if images.tags is None else _judge_tags
    by_attribute = judge(images, embedded.features, classifier, classes, array, config)
    for (attribute, names), result in zip(classes.items(), by_attribute, strict=True):
        rows = files.assign(
            attribute=attribute,
            **verdict_columns(result.verdicts, _texts(images, attribute), names),
            judged=result.judged,
            notes=joined_notes(result.notes | faults),
            prediction=np.array(names, object)[result.predicted],
            confidence=result.confidence.astype(float).round(6),
        )
        if images.votes:
            rows = with_agreement(rows, images.votes.get(attribute))
        yield rows, result.noise_interval


def joined_samples(by_attribute: list[pd.DataFrame]) -> pd.DataFrame:
    """Return the rows of all attributes, most doubtful first."""
    return pd.concat(by_attribute).sort_values("p_clean", kind="stable", ignore_index=True)


def _judge_classes(
    images: Dataset,
    features: np.ndarray,
    classifier: Classifier,
    classes: dict[str, list[str]],
    array: Callable[[str], np.ndarray],
    config: Config,
) -> Iterator[_Judged]:
    likeliest = classifier.likeliest(features)
    for place, (attribute, names) in enumerate(classes.items()):
        labels, overlapping = _labels(images, attribute, names), array(f"{place}.overlapping")
        means, inseparable = array(f"{place}.class_means"), array(f"{place}.inseparable")
        likeness = replace(Likeness.from_means(means, inseparable, config), overlapping=overlapping)
        scored = classifier.logits_and_cues(features, place)
        verdicts, interval = judge_new_labels(scored, labels, likeness, config)
        predicted, confidence = (column[:, 0] for column in likeliest[place][:2])
        unknown = (labels.given == NO_LABEL) & (_texts(images, attribute) != "")
        by_default = unknown | np.isin(labels.given, array(f"{place}.unjudged_classes"))
        verdicts = verdicts.with_defaults(by_default, labels)
        verdicts.suggested[unknown] = predicted[unknown]
        notes = {OVERLAPPING_CLASSES: np.isin(labels.given, overlapping), UNKNOWN_CLASS: unknown}
        yield _Judged(verdicts, ~by_default, interval, predicted, confidence, notes)


def _judge_tags(
    images: Dataset,
    features: np.ndarray,
    classifier: Classifier,
    classes: dict[str, list[str]],
    array: Callable[[str], np.ndarray],
    config: Config,
) -> Iterator[_Judged]:
    assert classifier.tag_head is not None
    labels = [_labels(images, tag, names) for tag, names in classes.items()]
    unjudged = [array(f"{place}.unjudged_classes") for place in range(len(classes))]
    tags = judge_new_tags(classifier.tag_head, features, labels, unjudged, config)
    for tag, p_tag in zip(tags, classifier.tag_probabilities(features).T, strict=True):
        predicted, confidence = (p_tag > 0.5).astype(int), np.maximum(p_tag, 1 - p_tag)
        yield _Judged(tag.verdicts, tag.judged, tag.noise_interval, predicted, confidence, {})


def _texts(images: Dataset, attribute: str) -> np.ndarray:
    return np.array([text or "" for text in images.labels[attribute]], object)


def _labels(images: Dataset, attribute: str, classes: list[str]) -> Labels:
    given = pd.Index(classes).get_indexer(pd.Index(_texts(images, attribute)))
    labels = Labels.plain(given, len(classes))
    if (votes := images.votes.get(attribute)) is None:
        return labels
    return replace(labels, votes=encode_votes(votes, images.paths, classes, given)[0])

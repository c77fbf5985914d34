"""The second stage of a fit: the readable images, their features, and which are related."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import torch

from labelsift.audit.names import Names
from labelsift.config import Settings
from labelsift.data import Dataset
from labelsift.data.wording import count, some
from labelsift.engine.embedder import Embedder, white_level_of
from labelsift.errors import LabelsiftError
from labelsift.models.backbones import resolve
from labelsift.models.embedding import Embedded
from labelsift.models.preprocessing import Preprocessing
from labelsift.pipeline.attributes import Attribute
from labelsift.pipeline.class_names import NameReader
from labelsift.pipeline.inputs import Splits, digest_of
from labelsift.progress import say
from labelsift.runs.decisions import Decision
from labelsift.structure.copies import joined, pictures_of
from labelsift.structure.related import label_sources


@dataclass(frozen=True)
class Features:
    """Row r of each array belongs to the r-th path of its split."""

    splits: Splits  # without unreadable images; the labels now know groups and review decisions
    train: Embedded  # without features where a network is to learn from pixels
    test: Embedded | None
    pictures: np.ndarray  # a number that copies share: training images, then test images
    names: list[Names] | None  # by attribute
    preprocessing: Preprocessing
    models: dict[str, Any]  # what is needed to embed alike again
    training_fingerprint: dict[str, str]  # of all that training depends on
    fingerprint: dict[str, str]  # of all that the run depends on


def embed_splits(splits: Splits, settings: Settings, device: torch.device) -> Features:
    embedder = _embedder(splits, settings, device)
    reader = NameReader.of(settings, embedder, device) if settings.names else None
    train = embedder.together(splits.train)
    test = embedder.together(splits.test, "test images") if splits.test else None
    images = _readable(splits.train, train)
    rows = np.flatnonzero([path not in train.unreadable for path in splits.train.paths])
    if own := splits.own and splits.own.subset(rows):
        train = replace(train, features=own.features)
    # The test set has no say in which training images count as related.
    pictures = pictures_of(train.digests, train.features, train.appearances)
    attributes = [
        _knowing(attribute, rows, images, train, pictures, splits.decisions)
        for attribute in splits.attributes
    ]
    images.notes.extend(_unused_decisions(splits.decisions, attributes))
    test_images = splits.test.without(test.unreadable) if splits.test and test else None
    readable = replace(splits, train=images, test=test_images, attributes=attributes, own=own)
    for note in readable.notes:
        if note not in splits.notes:
            say(note)

    models, names = dict(embedder.backbone), None
    if reader:
        models["names"], names = reader.spec.to_json(), reader.read(readable, train.features)
    elif own and own.logits is not None:
        names = [_as_cue(own.logits, splits.attributes[0], attributes[0])]
    trained_on = splits.fingerprint() | {
        "images": hashlib.sha256(train.digests.tobytes()).hexdigest(),
        "backbone weights": str(models.get("backbone", {}).get("revision")),
    }
    tested: list[object] = []
    if test_images and test:
        both = Embedded.joined([train, test])
        pictures = pictures_of(both.digests, both.features, both.appearances, pictures)
        tested = [test_images.paths, test_images.labels, test.digests.astype(str).tolist()]
    whole = trained_on | {
        "test set": digest_of([*tested, test_images.skipped if test_images is not None else []]),
        "skipped files": digest_of(images.skipped),
        "names model": str(models.get("names", {}).get("revision")),
    }
    steps = embedder.preprocessing
    return Features(readable, train, test, pictures, names, steps, models, trained_on, whole)


def _embedder(splits: Splits, settings: Settings, device: torch.device) -> Embedder:
    white_level = white_level_of(splits.train)
    if splits.own is None:
        return Embedder.of(settings, device, white_level)
    checking = Embedder.checking(resolve("pixels", 128).preprocessing.seeing(None, white_level))
    return replace(checking, backbone={"given": splits.own.source})


def _readable(images: Dataset, embedded: Embedded) -> Dataset:
    if not len(readable := images.without(embedded.unreadable)):
        reasons = some(sorted(set(embedded.unreadable.values())), 3)
        raise LabelsiftError(
            f"None of the images in {images.store.root} can be read: {reasons}. "
            "Give a folder of whole image files."
        )
    return readable


def _knowing(
    attribute: Attribute,
    rows: np.ndarray,
    images: Dataset,
    embedded: Embedded,
    pictures: np.ndarray,
    decisions: list[Decision],
) -> Attribute:
    """Keep the readable `rows`, and add which of them are related and what review has decided."""
    groups = sources = label_sources(pictures, embedded.digests, attribute.labels.given[rows])
    if images.groups is not None:
        groups = joined(sources, pd.factorize(np.array(images.groups, object))[0])
    own = attribute.subset(rows, groups, sources)
    names = np.array([*own.classes, ""], object)[own.labels.given]
    files = {"path": images.paths, "digest": embedded.digests.astype(str), "label": names}
    return own.deciding(decisions, pd.DataFrame(files))


def _as_cue(logits: np.ndarray, listed: Attribute, readable: Attribute) -> Names:
    """Drop the columns of classes that have lost all their images."""
    return Names.of_logits(logits[:, np.isin(listed.classes, readable.classes)])


def _unused_decisions(decisions: list[Decision], attributes: list[Attribute]) -> Iterator[str]:
    classes = {attribute.name: attribute.classes for attribute in attributes}
    for name in dict.fromkeys(decision.attribute for decision in decisions):
        answers = {decision.true_class for decision in decisions if decision.attribute == name}
        if name not in classes:
            yield (
                f"Review decisions on '{name}' are kept but not used: no label column has "
                "that name now."
            )
        elif gone := sorted(filter(None, answers - {*classes[name]})):
            yield (
                f"Review decisions for {count(len(gone), 'class')} that '{name}' no longer "
                f"has are kept but not used: {some(gone)}."
            )

"""Applying a run's stored class edits to the data set of a new fit."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import softmax

from labelsift.data import Dataset
from labelsift.data.user_features import UserFeatures
from labelsift.pipeline.attributes import Attribute, TrustedLabels
from labelsift.runs.class_edits import ClassMap, class_edits_in, describe, edited_name
from labelsift.runs.decisions import Decision
from labelsift.runs.writing import RunWriter

if TYPE_CHECKING:
    from labelsift.pipeline.inputs import Splits


def with_class_edits(splits: "Splits", writer: RunWriter) -> "Splits":
    """Return `splits` under the edited class names, and let `writer` record the edits.

    The training images of a dropped class stay, without a label, as trusted outsiders: they teach
    the model what is out of set, and a review decision can still give one a class.
    """
    writer.class_edits = edits = class_edits_in(splits.decisions)
    if not edits:
        return splits
    train = _with_edited_labels(splits.train, edits)
    trusted = {name: _trusted_labels(splits, train, name, edits) for name in train.labels}
    attributes = [
        Attribute.of(name, texts).trusting(trusted[name], train.paths)
        for name, texts in train.labels.items()
    ]
    descriptions = {}
    for attribute in splits.attributes:
        for name in sorted(splits.descriptions.keys() & set(attribute.classes)):
            new = edited_name(edits, attribute.name, name)
            if new and (new == name or new not in descriptions):
                descriptions[new] = splits.descriptions[name]
    if applied := [describe(edit) for edit in edits if edit.attribute in train.labels]:
        train.notes.append(f"By stored class edits, {'; '.join(applied)}.")
    return replace(
        splits,
        train=train,
        test=_held_out(splits.test, edits),
        validation=_held_out(splits.validation, edits),
        attributes=attributes,
        trusted=trusted,
        descriptions=descriptions,
        user_features=splits.user_features
        and _with_merged_columns(splits.user_features, splits.attributes[0], edits),
    )


def _with_edited_labels(images: Dataset, edits: Sequence[Decision]) -> Dataset:
    return images.renaming(partial(edited_name, edits))


def _dropped_paths(before: Dataset, after: Dataset, attribute: str) -> list[str]:
    rows = zip(before.paths, before.labels[attribute], after.labels[attribute], strict=True)
    return [path for path, old, new in rows if old and not new]


def _trusted_labels(
    splits: "Splits", edited: Dataset, attribute: str, edits: Sequence[Decision]
) -> TrustedLabels:
    outsiders: TrustedLabels = dict.fromkeys(_dropped_paths(splits.train, edited, attribute))
    table = splits.trusted.get(attribute, {})
    return outsiders | {path: edited_name(edits, attribute, name) for path, name in table.items()}


def _held_out(images: Dataset | None, edits: Sequence[Decision]) -> Dataset | None:
    """Skip the images whose every label is of a dropped class."""
    if images is None:
        return None
    edited = _with_edited_labels(images, edits)
    dropped = set.intersection(*({*_dropped_paths(images, edited, a)} for a in images.labels))
    return edited.without(dict.fromkeys(dropped, "its class is dropped")) or None


def _with_merged_columns(
    given: UserFeatures, attribute: Attribute, edits: Sequence[Decision]
) -> UserFeatures:
    """`pred_probs` has a column for each class of the data, and merged classes add theirs up."""
    if given.logits is None:
        return given
    class_map = ClassMap.of(edits, attribute.name, attribute.classes)
    merged = np.zeros((len(class_map.classes) + 1, len(given.logits)))
    np.add.at(merged, class_map.numbers[:-2], softmax(given.logits, axis=1).T)
    probabilities = np.ascontiguousarray((merged[:-1] / merged[:-1].sum(0)).T, np.float32)
    features = given.features if given.source == "features" else np.sqrt(probabilities)
    return replace(given, features=features, logits=np.log(probabilities))

"""The first stage of a fit: the training and test sets, before any image has been opened."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from labelsift.config import Settings
from labelsift.data import Dataset, read_trusted
from labelsift.data.descriptions import read_descriptions
from labelsift.data.inputs import TableSource, read_held_out, read_training_set, rows_in, table_of
from labelsift.data.own_features import OwnFeatures
from labelsift.errors import LabelsiftError
from labelsift.pipeline.attributes import Answers, Attribute
from labelsift.progress import say
from labelsift.runs.decisions import Decision, Decisions
from labelsift.runs.folder import DECISIONS
from labelsift.runs.writing import RunWriter


@dataclass(frozen=True)
class Given:
    """What `fit` was given beside its settings."""

    data: Any
    labels: TableSource | None = None
    trusted: TableSource | None = None
    test: Any = None
    describe: TableSource | None = None
    test_label_columns: Sequence[str] = ()
    trusted_label_columns: Sequence[str] = ()
    features: Any = None
    pred_probs: Any = None

    @property
    def has_own_features(self) -> bool:
        return self.features is not None or self.pred_probs is not None


@dataclass(frozen=True)
class Splits:
    train: Dataset
    test: Dataset | None
    attributes: list[Attribute]  # of the training set
    trusted: dict[str, Answers]  # by attribute, then by path
    decisions: list[Decision]  # of review, on training images
    descriptions: dict[str, str] = field(default_factory=dict)  # by class
    own: OwnFeatures | None = None
    validation: Dataset | None = None  # where there is a test split too; else it is the test set

    @property
    def notes(self) -> list[str]:
        return [*self.train.notes, *(self.test.notes if self.test is not None else ())]

    def fingerprint(self) -> dict[str, str]:
        by_content: dict[str, Answers] = {}
        for decision in self.decisions:
            by_content.setdefault(decision.attribute, {})[decision.digest] = decision.true_class
        # An unfinished run of format 1 has this digest of its decisions, and must still resume.
        by_file = any(decision.split for decision in self.decisions)
        own = hashlib.sha256()
        for array in (self.own.features, self.own.logits) if self.own else ():
            own.update(b"" if array is None else array.data)
        return {
            "file names": digest_of(self.train.paths),
            "labels": digest_of(self.train.labels),
            "groups": digest_of(self.train.groups),
            "trusted labels": digest_of(self.trusted),
            "review decisions": digest_of(self.decisions if by_file else by_content),
            "descriptions": digest_of(self.descriptions),
            "given features": own.hexdigest(),
        }


def read_splits(given: Given, writer: RunWriter) -> Splits:
    settings, new_folder = writer.settings, writer.folder_for_copies
    columns = given.test_label_columns
    train, test = read_training_set(
        given.data, given.labels, settings, new_folder, columns if given.test is None else ()
    )
    if given.test is not None:
        test = read_held_out(given.test, None, train, settings, new_folder, columns)
    answers: dict[str, Answers] = {}
    if given.trusted is not None:
        answers = read_trusted(
            table_of(given.trusted, "trusted"),
            train,
            path_column=settings.path_column,
            unlabeled=settings.unlabeled,
            label_columns=given.trusted_label_columns,
        )
    attributes = [
        Attribute.of(name, texts).trusting(answers.get(name, {}), train.paths)
        for name, texts in train.labels.items()
    ]
    descriptions, own = {}, None
    if given.describe is not None:
        classes = {name for attribute in attributes for name in attribute.classes}
        descriptions = read_descriptions(table_of(given.describe, "describe"), classes)
    if given.has_own_features:
        own = _own_features(given, train, attributes, settings)
        if test is not None:
            train.notes.append("The test split is not used with features of your own: see check.")
            test = None
    log = Decisions(writer.run.path / DECISIONS).log()
    decisions = [decision for decision in log if decision.split != "test"]
    splits = Splits(train, test, attributes, answers, decisions, descriptions, own)
    for note in splits.notes:
        say(note)
    return splits


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _own_features(
    given: Given, train: Dataset, attributes: list[Attribute], settings: Settings
) -> OwnFeatures:
    frame = given.data if given.labels is None else given.labels
    if not isinstance(frame, pd.DataFrame):
        raise LabelsiftError(
            "`features` and `pred_probs` follow the rows of a DataFrame. Give one with the paths "
            "and labels as the data."
        )
    if settings.mode != "frozen" or given.test is not None:
        raise LabelsiftError(
            "With `features` or `pred_probs` there is no backbone to train or to embed a test set. "
            "Leave out `mode` and `test`; `Run.check` takes a test set's features."
        )
    if given.pred_probs is not None and (len(attributes) > 1 or settings.names):
        raise LabelsiftError("`pred_probs` goes with one label column, and without `names`.")
    own = OwnFeatures.of(given.features, given.pred_probs, len(frame), attributes[0].classes)
    return own.subset(rows_in(frame, train, settings))

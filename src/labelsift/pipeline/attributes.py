"""One label column: its classes, and all that is known of each image's class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from labelsift.audit.records import NO_LABEL, Labels
from labelsift.data.classes import check_class_count, encode
from labelsift.runs.answers import decided
from labelsift.runs.decisions import Decision

Answers = dict[str, str | None]  # by image: its true class, or None if it is out of set


@dataclass(frozen=True)
class Attribute:
    name: str
    classes: list[str]
    labels: Labels
    told: np.ndarray  # by the trusted table alone; `labels.trusted` has review decisions too

    @classmethod
    def of(cls, name: str, texts: Sequence[str | None]) -> "Attribute":
        classes, given = encode(texts, name)
        labels = Labels.plain(given, len(classes))
        return cls(name, classes, labels, labels.trusted)

    def trusting(self, answers: Answers, images: Sequence[str]) -> "Attribute":
        """Add the `answers`, whose keys are among `images`. One that names no class is unused."""
        number = {name: place for place, name in enumerate([*self.classes, None])}
        trusted = self.labels.trusted.copy()
        for row, image in enumerate(images if answers else ()):
            if image in answers:
                trusted[row] = number.get(answers[image], trusted[row])
        return replace(self, labels=replace(self.labels, trusted=trusted), told=trusted)

    def deciding(self, decisions: list[Decision], files: pd.DataFrame) -> "Attribute":
        true = decided(decisions, self.name, self.classes, files, "train").true
        trusted = np.where(true == NO_LABEL, self.told, true)
        return replace(self, labels=replace(self.labels, trusted=trusted))

    def subset(self, rows: np.ndarray, groups: np.ndarray, sources: np.ndarray) -> "Attribute":
        """Keep `rows`, which fall into `groups`, and the classes that they are labelled with."""
        own = self.labels.subset(rows)
        kept = np.unique(own.given[own.given != NO_LABEL])
        classes = [self.classes[number] for number in kept]
        check_class_count(classes, self.name)
        renumbered = np.full(own.n_classes + 2, NO_LABEL)  # the classes, outsiders, NO_LABEL
        renumbered[[*kept, own.n_classes]] = np.arange(len(kept) + 1)
        labels = Labels(renumbered[own.given], len(kept), renumbered[own.trusted], groups, sources)
        return Attribute(self.name, classes, labels, labels.trusted)

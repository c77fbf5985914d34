"""A run's verdicts with the review laid over them. The page, `Run` and export all read these."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from labelsift.audit.interval import Interval
from labelsift.audit.records import CLEAN, MISLABELED, NO_LABEL, VERDICTS, Verdicts
from labelsift.runs.beliefs import Alternatives, Beliefs, p_suggestion_is_right
from labelsift.runs.class_edits import ClassEdits, ClassMap, edited_name
from labelsift.runs.columns import rounded_probabilities
from labelsift.runs.correction import Correction
from labelsift.runs.decisions import Decision
from labelsift.runs.folder import RunFolder
from labelsift.runs.matching import Decided, decided, in_current_names
from labelsift.runs.omitted_tags import restored_rows
from labelsift.runs.results import PROBABILITY_COLUMNS, SPLITS, UNLABELED, Results
from labelsift.runs.votes import with_agreement


class ReviewedRun:
    """Reads a run once, and lays any state of its log over it.

    `results` keeps the stored order of the rows. In each table of samples, `label`, `verdict`,
    `suggested_label`, the probabilities, `judged` and `trusted` are current, and these are added:

    fitted_label    the label before the class edits that were made since the fit
    trusted_class   a class number; the number of classes if out of set; or NO_LABEL
    decided_class   the same, by review decisions alone
    decision_order  higher for later decisions; -1 without one
    superseded      whether the user relabelled the file after deciding it, so that the label counts
    p_suggested     the probability that the image is mislabeled and of the suggested class
    prior_flagged   whether the image is flagged when no trusted label is used

    `agreement` and the labels of `votes` are current too. A decision on a tag whose row the run
    omits brings that row back, at the end of its table.
    """

    def __init__(self, run: RunFolder) -> None:
        self.run, self.stored = run, run.results()
        self._pending_edits: list[Decision] | None = None
        self._parts: dict[tuple[str, str], _Part] = {}
        self._restored: set[Decision] = set()  # the decisions that are known to have a row
        self._row_counts = {split: len(self.stored.of_split(split)) for split in SPLITS}

    def results(self, log: Sequence[Decision] | None = None) -> Results:
        """Return the results under `log`, which is by default the one on disk."""
        log = self.run.decisions().log() if log is None else log
        self.edits = ClassEdits.of(self.run, log)
        if self.edits.pending != self._pending_edits:
            self._parts, self._pending_edits = self._edited_parts(), self.edits.pending
            self._restored.clear()
        if self.stored.record.tags is not None:
            self._restore_decided_tags(log)
        classes, tables = {}, {split: list[pd.DataFrame]() for split in SPLITS}
        for attribute in self.stored.record.classes:
            training = self._parts[attribute, "train"]
            classes[attribute] = training.classes
            renamed: Sequence[Decision] = log  # "yes" and "no" keep their names
            if self.stored.record.tags is None:
                renamed = in_current_names(log, attribute, training.classes, training.samples)
            for split in SPLITS:
                if part := self._parts.get((attribute, split)):
                    choices = decided(renamed, attribute, part.classes, part.samples, split)
                    tables[split].append(part.with_decisions(choices))
        current = {SPLITS[s]: pd.concat(parts).sort_index() for s, parts in tables.items() if parts}
        return replace(
            self.stored,
            record=replace(self.stored.record, classes=classes),
            votes=self._votes,
            **current,
        )  # type: ignore[arg-type]

    def noise_interval(self, attribute: str) -> Interval | None:
        """Return the 90% interval for the share of wrong labels among the given training labels.

        It holds under the log of the last call of `results`, and counts the wrong labels that have
        been corrected since. A run of an earlier release has none.
        """
        if not self._parts:
            self.results()
        figures = self.stored.record.figures[attribute]
        part = self._parts[attribute, "train"]
        # Without the omitted rows of a tag, only a new fit can narrow its interval.
        if figures.prior_interval is None or len(part.samples) < sum(figures.counts.values()):
            return figures.noise_interval
        return part.noise_interval(figures.prior_interval)

    @cached_property
    def features(self) -> np.ndarray:
        return self.run.array("features")

    def _edited_parts(self) -> dict[tuple[str, str], "_Part"]:
        parts, votes = {}, self.stored.votes
        self._votes = votes if votes.empty else _votes_with_edited_names(votes, self.edits.pending)
        votes_by_part = dict(list(self._votes.groupby(["attribute", "split"])))
        for split in SPLITS:
            for attribute, samples in self.stored.of_split(split).groupby("attribute"):
                key = str(attribute), split
                parts[key] = self._part(*key, samples, votes_by_part.get(key))
        return parts

    def _part(
        self, attribute: str, split: str, samples: pd.DataFrame, votes: pd.DataFrame | None = None
    ) -> "_Part":
        record, candidates = self.stored.record, None
        classes, edits = record.classes[attribute], self.edits.pending
        # A tag has one alternative, and a learner for each of hundreds would make review slow.
        learns = split == "train" and record.tags is None
        if learns and self.run.has("arrays"):
            images = samples["image"].to_numpy(int)
            place = list(record.classes).index(attribute)
            numbers, weights = self.run.candidates(place, with_votes=True)
            candidates = Alternatives(numbers[images], weights[images].astype(float))
        beliefs = Beliefs.of(samples, classes, candidates)
        samples = samples.assign(fitted_label=samples["label"])
        class_map = ClassMap.of(edits, attribute, classes)
        if class_map.classes != classes or not class_map.keeps_numbers:
            samples = _with_edited_names(samples, edits, attribute)
            beliefs = beliefs.edited(class_map)
        correction = Correction(beliefs, partial(self._evidence, samples) if learns else None)
        return _Part(samples, class_map.classes, beliefs, correction, votes)

    def _restore_decided_tags(self, log: Sequence[Decision]) -> None:
        """Append a row for each decision on a pair of an image and a tag that the run omits."""
        tags = self.stored.record.classes
        wanted = defaultdict(set)
        for decision in set(log) - self._restored:
            wanted[decision.attribute, decision.split].update(decision.digests)
        self._restored.update(log)
        for (tag, split), digests in wanted.items():
            if tag not in tags or not (first := self._parts.get((next(iter(tags)), split))):
                continue
            part = self._parts.get((tag, split))
            present = part.samples if part else first.samples[:0]
            images = first.samples[first.samples["digest"].isin(digests)]
            if len(rows := restored_rows(images[~images["path"].isin(present["path"])], tag)):
                start = self._row_counts[split]
                self._row_counts[split] += len(rows)
                rows.index = pd.RangeIndex(start, start + len(rows))
                self._parts[tag, split] = self._part(tag, split, pd.concat([present, rows]))

    def _evidence(self, samples: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        deviation = samples["deviation"].to_numpy(float)
        if not self.run.has("arrays"):  # then all images look alike to the learner
            return np.zeros((1, 1), np.float32), np.zeros(len(samples), int), deviation
        return self.features, samples["image"].to_numpy(int), deviation


def most_doubtful_first(samples: pd.DataFrame) -> pd.DataFrame:
    return samples.sort_values("p_clean", kind="stable", ignore_index=True)


class _Part:
    """The rows of one attribute in one split."""

    def __init__(
        self,
        samples: pd.DataFrame,
        classes: list[str],
        beliefs: Beliefs,
        correction: Correction,
        votes: pd.DataFrame | None,
    ) -> None:
        self.samples, self.classes, self._votes = samples, classes, votes
        self._beliefs, self._correction = beliefs, correction
        self._trusted: np.ndarray | None = None
        self._interval: Interval | None = None

    def with_decisions(self, choices: Decided) -> pd.DataFrame:
        trusted = choices.over(self._beliefs.table_class)
        if self._trusted is None or not np.array_equal(trusted, self._trusted):
            self._current, self._trusted = self._with_trusted(trusted), trusted
            self._interval = None
        return self._current.assign(
            decided_class=choices.classes,
            decision_order=choices.order,
            superseded=choices.superseded,
        )

    def noise_interval(self, prior_interval: Interval) -> Interval:
        assert self._trusted is not None
        if self._interval is None:
            self._interval = self._correction.noise_interval(prior_interval, self._trusted)
        return self._interval

    def _with_trusted(self, trusted: np.ndarray) -> pd.DataFrame:
        beliefs, labelled = self._beliefs, (self.samples["label"] != "").to_numpy()
        verdicts, known = self._correction.verdicts(trusted), trusted != NO_LABEL
        # A label that is no class of the run is wrong for an image that belongs to one.
        foreign = labelled & (beliefs.given == NO_LABEL) & known & (trusted < len(self.classes))
        verdicts.probabilities[foreign] = np.eye(3)[MISLABELED]
        probabilities = rounded_probabilities(verdicts.probabilities)
        kinds = Verdicts(np.transpose(probabilities), verdicts.suggested).kinds
        current = self.samples.assign(
            verdict=np.array([*VERDICTS, UNLABELED], object)[np.where(labelled, kinds, -1)],
            suggested_label=np.array([*self.classes, ""], object)[verdicts.suggested],
            **dict(zip(PROBABILITY_COLUMNS, probabilities, strict=True)),
            judged=known | beliefs.prior_judged,
            trusted=known,
            trusted_class=trusted,
            p_suggested=p_suggestion_is_right(verdicts, beliefs.alternatives),
            prior_flagged=labelled & (beliefs.prior.kinds != CLEAN),
        )
        return with_agreement(current, self._votes) if "votes" in current else current


def _votes_with_edited_names(votes: pd.DataFrame, edits: Sequence[Decision]) -> pd.DataFrame:
    if not edits:
        return votes
    parts = (
        _with_edited_names(rows, edits, str(name)) for name, rows in votes.groupby("attribute")
    )
    return pd.concat(parts).sort_index()


def _with_edited_names(
    samples: pd.DataFrame, edits: Sequence[Decision], attribute: str
) -> pd.DataFrame:
    """An image of a dropped class keeps its label, which is then no class of the run."""
    edited = {}
    for column in {"label", "prediction"} & set(samples.columns):
        names = {name: edited_name(edits, attribute, name) or name for name in set(samples[column])}
        edited[column] = samples[column].map(names)
    return samples.assign(**edited)

"""The fits of an audit: to the labels, to the posterior (A2NL's recursion), and the classifier."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from labelsift.audit import unjudged
from labelsift.audit.config import Config, Normal
from labelsift.audit.cores import DEVIATIONS, Cores
from labelsift.audit.estimation import estimate
from labelsift.audit.evidence import Evidence
from labelsift.audit.head import KernelHead
from labelsift.audit.likeness import Likeness
from labelsift.audit.linear import linear_surprise
from labelsift.audit.names import Junk, Misfit, Names
from labelsift.audit.neighbours import Disagreement
from labelsift.audit.records import NO_LABEL, Labels
from labelsift.audit.ridge import Ridge, ScoredRows, one_hot
from labelsift.audit.round import Round
from labelsift.audit.scores import Scores
from labelsift.audit.sphere import Sphere, sample
from labelsift.audit.votes import VoteRound, vote_shares

# Votes show errors that the classifier has learnt, so a second pass of corrections still gains.
PASSES_WITH_VOTES = 2


class Rounds:
    """What the rounds share. All arrays follow `rows`, which have a given or a trusted class."""

    def __init__(
        self, features: np.ndarray, labels: Labels, too_small: np.ndarray, seed: int, config: Config
    ) -> None:
        self.rows, self._config = np.flatnonzero(labels.best != NO_LABEL), config
        labels, sphere = labels.subset(self.rows), Sphere.of(features)
        # Nothing can vouch for a class that is too small, so it is taught as it is labelled.
        kept = np.isin(labels.given, too_small)
        self._labels = labels = replace(labels, trusted=np.where(kept, labels.best, labels.trusted))
        counted = ~kept & labels.independent() & (labels.given != NO_LABEL)
        self._fitted = sample(np.flatnonzero(counted), config.rows_to_fit, seed)
        targets = vote_shares(labels) if labels.votes else one_hot(labels.best, labels.n_classes)
        self._label_targets = targets
        self._ridge = Ridge(sphere, self.rows, labels, seed, config, targets)
        self._first_scores = scores = self._collect(self._ridge.left_out(self._label_targets))
        predicted = scores.class_with_most(scores.values)
        self.informative = unjudged.informative(labels, predicted, config)
        self.likeness = Likeness.of(sphere, self.rows, labels, predicted, config)
        self.cores = Cores.of(features, self.rows, labels, predicted, seed, config)
        self._disagreement = Disagreement.of(sphere, self.rows, labels, scores, config)
        self._surprise = np.full(len(self.rows), np.nan, np.float32)
        if config.guess_factor and not labels.votes:
            folds = self._ridge.fold_of
            self._surprise = linear_surprise(
                sphere, self.rows, labels, folds, self.likeness, config
            )
        self._names: Names | None = None
        self._misfit: Misfit | None = None
        self.junk = Junk.unknown(len(self.rows))

    def take_names(self, names: Names | Junk) -> None:
        """Add the evidence of the class names, or of other logits, to all later rounds."""
        if isinstance(names, Junk):
            self.junk = names.subset(self.rows)
            return
        self._names = names = names.subset(self.rows)
        if not len(names.junk):
            return
        # Each image is measured against its likeliest class, so that a wrong label is not junk.
        first, config, deviation = self.first(), self._config, self.cores.deviation
        classes = first.scores.class_with_most(first.posterior("lowest")[:, :-1])
        kept = classes == self._labels.given
        undisputed = np.flatnonzero(self._labels.best == first.predicted)
        usefulness = names.usefulness(undisputed, first.predicted[undisputed])
        misfit, blamed = names.misfit(classes, kept, usefulness, config)
        distance = np.where(kept, deviation[:, 0], deviation.min(1)).clip(*DEVIATIONS)
        misfit += usefulness * config.misfit_per_deviation * distance
        self._misfit = Misfit(
            misfit, 1 - first.posterior("lowest")[:, -1], names.not_scenery(config)
        )
        self.junk = Junk(self._misfit.junk_probability(0, config), blamed, usefulness)

    def first(self) -> Round:
        return self._round(self._first_scores)

    def recursive(self, first: Round, advance: Callable[[int], None]) -> Round:
        """Score each fold by a fit to posteriors that none of its labels has touched.

        Otherwise a label would come back to its own image through its neighbours' targets.
        """

        def by_fold() -> ScoredRows:
            for fold in np.unique(self._ridge.fold_of):
                targets = self._label_targets
                for _ in range(PASSES_WITH_VOTES if self._labels.votes else 1):
                    scores = self._collect(self._ridge.without_fold(targets, fold))
                    without_fold = replace(first, scores=scores, evidence=self._evidence(scores))
                    targets = without_fold.targets()
                yield from self._ridge.left_out(targets, fold)
                advance(1)

        scores = self._collect(by_fold())
        if self._misfit:  # the scores now say which images resemble the junk found so far
            probability = self._misfit.junk_probability(scores.outsider, self._config)
            self.junk = replace(self.junk, probability=probability)
        return self._round(scores)

    def classifier(self, last: Round, outsiders: np.ndarray, balance: bool) -> KernelHead:
        """Fit all rows. Those flagged as `outsiders` are taught as such, so `predict` agrees."""
        targets = last.targets(outsiders)
        self._ridge.tune(targets, self._config)
        weights, model = self._ridge.weights(targets), last.model
        if self._names:  # new images have no such logits, so the scores are calibrated alone
            evidence = last.fitted_evidence.subset(self._fitted)
            model = estimate(evidence, self._config, logit_weight=Normal(0, 0))
        head = KernelHead.of(self._ridge, weights, model, last.evidence, self.cores, ~outsiders)
        if balance:
            head.balance(targets.sum(0)[:-1])
        return head

    def _collect(self, parts: ScoredRows) -> Scores:
        return Scores.collect(parts, self._labels, self._config.candidates)

    def _evidence(self, scores: Scores) -> Evidence:
        evidence = Evidence.of(scores, self._labels, self.likeness, self.cores.remoteness)
        evidence = replace(evidence, disagreement=self._disagreement).with_cues(
            deviation=self.cores.deviation[:, 0],
            linear_surprise=self._surprise,
            junk=self.junk.probability,
        )
        return (
            evidence.with_cues(logits=self._names.logits(scores.classes))
            if self._names
            else evidence
        )

    def _round(self, scores: Scores) -> Round:
        inputs = self._labels, scores, self._evidence(scores), self._fitted, self._config
        if not self._labels.votes:
            return Round.of(*inputs)
        return replace(VoteRound.of(*inputs), blind=not self.informative)

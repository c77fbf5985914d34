"""The fits of an audit: to the labels, to the posterior (A2NL's recursion), and the classifier.

The regression is fitted to a sample, which in a small set is the whole. Rounds that only lead to
the next one score that sample. The last round scores every row.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import chain

import numpy as np
import torch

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
from labelsift.audit.products import CPU
from labelsift.audit.records import NO_LABEL, Labels
from labelsift.audit.ridge import Ridge, ScoredRows, Targets, folds_of, one_hot
from labelsift.audit.round import Round
from labelsift.audit.sampling import stratified_sample
from labelsift.audit.scores import Scores
from labelsift.audit.sphere import Sphere, blocks_by_fold, sample
from labelsift.audit.votes import VoteRound, vote_shares

# Votes show errors that the classifier has learnt, so a second pass of corrections still gains.
PASSES_WITH_VOTES = 2


class Rounds:
    """What the rounds share. All arrays follow `rows`, which have a given or a trusted class."""

    def __init__(
        self,
        features: np.ndarray,
        labels: Labels,
        too_small: np.ndarray,
        seed: int,
        config: Config,
        device: torch.device = CPU,
    ) -> None:
        self.rows, self._config = np.flatnonzero(labels.best != NO_LABEL), config
        labels, sphere = labels.subset(self.rows), Sphere.of(features)
        # Nothing can vouch for a class that is too small, so it is taught as it is labelled.
        kept = np.isin(labels.given, too_small)
        self._labels = labels = replace(labels, trusted=np.where(kept, labels.best, labels.trusted))
        self._counted, self._seed = ~kept & labels.independent() & (labels.given != NO_LABEL), seed
        self._fold_of = folds_of(labels, config.folds)

        self._sampled, weights = stratified_sample(labels, seed, config)
        self._sample = some = replace(labels.subset(self._sampled), sample_weights=weights)
        rows, folds = self.rows[self._sampled], self._fold_of[self._sampled]
        targets = vote_shares(some) if some.votes else one_hot(some.best, some.n_classes)
        self._label_targets = targets
        self._ridge = Ridge(sphere, rows, some, seed, config, targets, device, folds)
        self._first_scores = scores = self._scores_of_sample(self._ridge.left_out(targets))
        predicted = scores.class_with_most(scores.values)
        self.informative = unjudged.informative(some, predicted, config)
        self.likeness = Likeness.of(sphere, rows, some, predicted, config).with_overlapping(labels)
        self._disagreement = Disagreement.of(sphere, rows, some, scores, config)

        where_sampled = np.full(len(self.rows), NO_LABEL)
        where_sampled[self._sampled] = predicted
        self.cores = Cores.of(features, self.rows, labels, where_sampled, seed, config, device)
        self._surprise = np.full(len(self.rows), np.nan, np.float32)
        if config.guess_factor and not labels.votes:
            self._surprise = linear_surprise(
                sphere, self.rows, labels, self._fold_of, self.likeness, config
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
        """Return the fit to the labels, for every row."""
        if len(self._sampled) == len(self.rows):
            return self.first_of_sample()
        by_fold = dict.fromkeys(np.unique(self._fold_of), self._label_targets)
        return self._round(self._scores_of_all(self._ridge.left_out(self._label_targets), by_fold))

    def first_of_sample(self) -> Round:
        return self._round(self._first_scores, of_sample=True)

    def recursive(self, first_of_sample: Round, advance: Callable[[int], None]) -> Round:
        """Score each fold by a fit to posteriors that none of its labels has touched.

        Otherwise a label would come back to its own image through its neighbours' targets.
        """
        by_fold = {}
        for fold in np.unique(self._fold_of):
            targets = self._label_targets
            for _ in range(PASSES_WITH_VOTES if self._labels.votes else 1):
                scores = self._scores_of_sample(self._ridge.without_fold(targets, fold))
                evidence = self._evidence(scores, self._sample, self._sampled)
                targets = replace(first_of_sample, scores=scores, evidence=evidence).targets()
            by_fold[fold] = targets
            advance(1)
        left_out = (self._ridge.left_out(targets, fold) for fold, targets in by_fold.items())
        scores = self._scores_of_all(chain.from_iterable(left_out), by_fold)
        if self._misfit:  # the scores now say which images resemble the junk found so far
            probability = self._misfit.junk_probability(scores.outsider, self._config)
            self.junk = replace(self.junk, probability=probability)
        return self._round(scores)

    def classifier(self, last: Round, outsiders: np.ndarray, balance: bool) -> KernelHead:
        """Fit all folds. Rows flagged as `outsiders` are taught as such, so `predict` agrees."""
        targets = last.targets(outsiders, self._sampled)
        self._ridge.tune(targets, self._config)
        weights, model = self._ridge.weights(targets), last.model
        if self._names:  # new images have no such logits, so the scores are calibrated alone
            evidence = last.fitted_evidence.subset(self._rows_to_fit(self._counted))
            model = estimate(evidence, self._config, logit_weight=Normal(0, 0))
        head = KernelHead.of(self._ridge, weights, model, last.evidence, self.cores, ~outsiders)
        if balance:
            head.balance((self._sample.weights @ targets)[:-1])
        return head

    def _scores_of_sample(self, parts: ScoredRows) -> Scores:
        return Scores.collect(parts, self._sample, self._config.candidates)

    def _scores_of_all(self, of_sample: ScoredRows, targets: Mapping[int, Targets]) -> Scores:
        """Add the rows outside the sample, each from a fit to its fold's `targets`.

        That fit leaves out the fold, since the row's group may have members in the sample.
        """

        def parts() -> ScoredRows:
            yield from ((self._sampled[places], scores) for places, scores in of_sample)
            others, weights = np.delete(np.arange(len(self.rows)), self._sampled), {}
            for fold, block in blocks_by_fold(self._fold_of, others, self._config.folds):
                if fold not in weights:
                    weights[fold] = self._ridge.weights_without_fold(targets[fold], fold)
                yield block, self._ridge.predict(self.rows[block], weights[fold])

        return Scores.collect(parts(), self._labels, self._config.candidates)

    def _evidence(self, scores: Scores, labels: Labels, places: np.ndarray) -> Evidence:
        """Return the evidence of the rows at `places`, which `scores` and `labels` follow."""
        evidence = Evidence.of(scores, labels, self.likeness, self.cores.remoteness[places])
        evidence = replace(evidence, disagreement=self._disagreement).with_cues(
            deviation=self.cores.deviation[places, 0],
            linear_surprise=self._surprise[places],
            junk=self.junk.probability[places],
        )
        if not self._names:
            return evidence
        return evidence.with_cues(logits=self._names.subset(places).logits(scores.classes))

    def _round(self, scores: Scores, of_sample: bool = False) -> Round:
        labels = self._sample if of_sample else self._labels
        places = self._sampled if of_sample else np.arange(len(self.rows))
        fitted = self._rows_to_fit(self._counted[places] & labels.representative())
        inputs = labels, scores, self._evidence(scores, labels, places), fitted, self._config
        if not labels.votes:
            return Round.of(*inputs)
        return replace(VoteRound.of(*inputs), blind=not self.informative)

    def _rows_to_fit(self, counted: np.ndarray) -> np.ndarray:
        return sample(np.flatnonzero(counted), self._config.rows_to_fit, self._seed)

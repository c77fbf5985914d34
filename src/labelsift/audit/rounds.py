"""The fits of an audit: to the labels, to the posterior (A2NL's recursion), and the classifier."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from labelsift.audit import unjudged
from labelsift.audit.config import Config, Normal
from labelsift.audit.cores import DEVIATIONS, Cores
from labelsift.audit.equal_files import pooled
from labelsift.audit.estimation import estimate, log_likelihood
from labelsift.audit.evidence import Evidence
from labelsift.audit.head import KernelHead
from labelsift.audit.likeness import Likeness
from labelsift.audit.linear import linear_surprise
from labelsift.audit.model import Model
from labelsift.audit.names import Junk, Misfit, Names
from labelsift.audit.neighbours import Disagreement
from labelsift.audit.posterior import Attribution, Bound, posterior
from labelsift.audit.records import NO_LABEL, Labels
from labelsift.audit.ridge import Ridge, ScoredRows, one_hot
from labelsift.audit.scores import Scores
from labelsift.audit.sphere import Sphere, sample


@dataclass(frozen=True)
class Round:
    """Out-of-fold scores, and the model that was fitted to them."""

    labels: Labels
    scores: Scores
    evidence: Evidence
    model: Model
    attribution: Attribution

    @classmethod
    def of(
        cls,
        labels: Labels,
        scores: Scores,
        evidence: Evidence,
        rows: np.ndarray,
        config: Config,
        **priors: Normal,
    ) -> "Round":
        """Fit the model to `rows`."""
        fitted_to = evidence.subset(rows)
        model = estimate(fitted_to, config, **priors)
        return cls(labels, scores, evidence, model, Attribution.of(model, fitted_to))

    def posterior(self, bound: Bound = "expected") -> np.ndarray:
        """Return P(true class | given labels), which no trusted label has entered."""
        by_row = posterior(self.model, self.evidence, self.attribution, bound).numpy()
        return pooled(by_row, self.model, self.evidence, self.labels)

    def p_wrong(self, bound: Bound = "expected") -> np.ndarray:
        right = (self.posterior(bound)[:, :-1] * self.evidence.acceptable.numpy()).sum(1)
        return 1 - right.astype(float)

    def targets(self, outsiders: np.ndarray | None = None) -> sparse.csr_array:
        """Return the posterior as the targets of the next fit, with the trusted classes as such.

        Only errors that the labels show are corrected. Unusual images may be a real minority, so
        they keep their label.
        """
        nothing = np.zeros(len(self.labels.given), np.float32)
        evidence = self.evidence.with_cues(deviation=nothing, linear_surprise=nothing + np.nan)
        targets = replace(self, evidence=evidence).posterior("lowest")
        if outsiders is not None:
            targets[outsiders] = np.eye(targets.shape[1])[-1]
        trusted, n_classes = self.labels.trusted[:, None], self.labels.n_classes
        known = np.c_[
            (self.scores.classes == trusted) & (trusted < n_classes), trusted == n_classes
        ]
        return self.scores.targets(np.where(trusted == NO_LABEL, targets, known))

    @cached_property
    def class_probabilities(self) -> np.ndarray:
        return self.model.class_probabilities(self.evidence).numpy()

    @cached_property
    def predicted(self) -> np.ndarray:
        return self.scores.class_with_most(self.class_probabilities)

    def figures(self) -> dict[str, float]:
        labelled = self.labels.given != NO_LABEL
        agreeing = self.predicted == self.labels.given
        return {
            "loss": round(-float(log_likelihood(self.model, self.evidence).mean()), 6),
            "accuracy_on_given_labels": float(agreeing[labelled].mean()),
            "flagged": int((self.p_wrong()[labelled] > 0.5).sum()),
        }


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
        self._ridge = Ridge(sphere, self.rows, labels, seed, config)
        self._label_targets = one_hot(labels.best, labels.n_classes)
        self._first_scores = scores = self._collect(self._ridge.left_out(self._label_targets))
        predicted = scores.class_with_most(scores.values)
        self.informative = unjudged.informative(labels, predicted, config)
        self.likeness = Likeness.of(sphere, self.rows, labels, predicted, config)
        self.cores = Cores.of(features, self.rows, labels, predicted, seed, config)
        self._disagreement = Disagreement.of(sphere, self.rows, labels, scores, config)
        self._surprise = np.full(len(self.rows), np.nan, np.float32)
        if config.hidden_guesses:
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
                scores = self._collect(self._ridge.without_fold(self._label_targets, fold))
                targets = replace(first, scores=scores, evidence=self._evidence(scores)).targets()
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
            evidence = last.evidence.subset(self._fitted)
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
        return Round.of(self._labels, scores, self._evidence(scores), self._fitted, self._config)

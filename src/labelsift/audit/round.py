"""One fit of the model to out-of-fold scores, and its posterior."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from labelsift.audit.config import Config, Normal
from labelsift.audit.equal_files import pooled
from labelsift.audit.estimation import estimate, log_likelihood
from labelsift.audit.evidence import Evidence
from labelsift.audit.model import Model
from labelsift.audit.posterior import Attribution, Bound, posterior
from labelsift.audit.records import NO_LABEL, Labels
from labelsift.audit.scores import Scores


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

    def targets(
        self, outsiders: np.ndarray | None = None, rows: np.ndarray | slice = slice(None)
    ) -> sparse.csr_array:
        """Return the posterior of `rows` as targets for the next fit, with trusted classes as such.

        Unusual images may be a real minority, so they keep their label.
        """
        nothing = np.zeros(len(self.labels.given), np.float32)
        evidence = self.evidence.with_cues(deviation=nothing, linear_surprise=nothing + np.nan)
        targets = replace(self, evidence=evidence).posterior()[rows]
        scores = self.scores.subset(rows)
        if outsiders is not None:
            targets[outsiders[rows]] = np.eye(targets.shape[1])[-1]
        trusted, n_classes = self.labels.trusted[rows, None], self.labels.n_classes
        known = np.c_[(scores.classes == trusted) & (trusted < n_classes), trusted == n_classes]
        return scores.targets(np.where(trusted == NO_LABEL, targets, known))

    @property
    def fitted_evidence(self) -> Evidence:
        """The evidence with the labels that the model was fitted to."""
        return self.evidence

    @property
    def shared_mistakes(self) -> float:
        """The share of labels that may be wrong unseen, since annotators err alike."""
        return 0.0

    @cached_property
    def class_probabilities(self) -> np.ndarray:
        return self.evidence.in_slices(lambda part, _: self.model.class_probabilities(part)).numpy()

    @cached_property
    def predicted(self) -> np.ndarray:
        return self.scores.class_with_most(self.class_probabilities)

    def figures(self) -> dict[str, float]:
        """Return a row of the history. Those of a sample are estimates for the whole set."""
        weights = self.labels.weights.astype(float)
        labelled = weights * (self.labels.given != NO_LABEL)
        losses = -self.evidence.in_slices(lambda part, _: log_likelihood(self.model, part)).numpy()
        agreeing = self.predicted == self.labels.given
        return {
            "loss": round(float(np.average(losses, weights=weights)), 6),
            "accuracy_on_given_labels": float(labelled @ agreeing / labelled.sum()),
            "flagged": round(labelled @ (self.p_wrong() > 0.5)),
        }

"""How well a set of features predicts labels that no training has seen, under the noise model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from labelsift.audit import audit
from labelsift.audit.config import DEFAULTS
from labelsift.audit.estimation import log_likelihood
from labelsift.audit.likeness import Likeness
from labelsift.audit.new_labels import fit_new_labels
from labelsift.audit.records import NO_LABEL, Labels
from labelsift.methods.interface import Problem
from labelsift.progress import showing


@dataclass(frozen=True)
class HeldOutCheck:
    log_likelihoods: np.ndarray  # of each held-out image's labels, summed over the attributes
    logit_factors: list[float]  # by attribute: 1 / the temperature that fits those labels best
    highest_noise: list[float]  # by attribute: the upper end of the noise interval


def hidden(labels: Labels, held_out: np.ndarray) -> Labels:
    """Return `labels` without any for the rows that `held_out` masks."""
    given, trusted = (np.where(held_out, NO_LABEL, row) for row in (labels.given, labels.trusted))
    return replace(labels, given=given, trusted=trusted)


@torch.no_grad()
def check(features: np.ndarray, problem: Problem, held_out: np.ndarray) -> HeldOutCheck:
    """Fit the audit's classifier to the other rows, and the noise model to the `held_out` ones."""
    rows, logit_factors, highest_noise = np.flatnonzero(held_out), [], []
    log_likelihoods, seed, device = np.zeros(len(rows)), problem.settings.seed, problem.device
    for labels in problem.labels:
        with showing(False):
            result = audit(features, hidden(labels, held_out), seed=seed, device=device)
        logits, cues = result.head.logits_and_cues(torch.from_numpy(features[rows]))
        fit = fit_new_labels(
            [(np.arange(len(rows)), logits.numpy(), cues.numpy())],
            Labels.plain(labels.given[rows], labels.n_classes),
            Likeness.from_means(result.class_means, result.inseparable, DEFAULTS),
        )
        log_likelihoods += log_likelihood(fit.model, fit.evidence).numpy()
        logit_factors.append(float(fit.model.parameters.logit_weight))
        highest_noise.append(result.noise_interval[1])
    return HeldOutCheck(log_likelihoods, logit_factors, highest_noise)


def best_of(checks: Sequence[HeldOutCheck]) -> int:
    """Return the place of the best check, or 0 unless it beats the first by a standard error."""
    gains = np.array([other.log_likelihoods - checks[0].log_likelihoods for other in checks])
    best = int(gains.sum(1).argmax())
    return best if gains[best].sum() > np.linalg.norm(gains[best]) else 0

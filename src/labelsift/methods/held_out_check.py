"""How the audit's classifier does on images whose labels no training has seen."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from torch import Tensor

from labelsift.audit import audit
from labelsift.audit.records import NO_LABEL, Labels
from labelsift.methods.interface import Problem
from labelsift.progress import showing

LOGIT_FACTORS = (1, 4)  # the bounds; a model that is right more often need not be less confident


@dataclass(frozen=True)
class HeldOutCheck:
    """Of one set of features, for one attribute."""

    logits: Tensor  # of the held-out images
    hits: int  # how many of their labels are predicted

    def confidence(self, logit_factor: float = 1) -> float:
        return float((logit_factor * self.logits.double()).softmax(1).amax(1).mean())

    def logit_factor_to_match(self, other: "HeldOutCheck") -> float:
        """Return the factor on the logits that makes them at least as confident as the `other`.

        A temperature that is fitted to the labels would take human errors for the model's.
        """
        wanted = other.confidence()
        result = minimize_scalar(
            lambda factor: abs(self.confidence(factor) - wanted), bounds=LOGIT_FACTORS
        )
        return float(result.x)


def hidden(labels: Labels, held_out: np.ndarray) -> Labels:
    """Return `labels` without any for the rows that `held_out` masks."""
    given, trusted = (np.where(held_out, NO_LABEL, row) for row in (labels.given, labels.trusted))
    return replace(labels, given=given, trusted=trusted)


@torch.no_grad()
def check(features: np.ndarray, problem: Problem, held_out: np.ndarray) -> list[HeldOutCheck]:
    """Audit the other rows of each attribute, and classify the `held_out` ones."""
    checks, seed, device = [], problem.settings.seed, problem.device
    for labels in problem.labels:
        with showing(False):
            result = audit(features, hidden(labels, held_out), seed=seed, device=device)
        logits, _ = result.head.logits_and_cues(torch.from_numpy(features[held_out]))
        hits = int((logits.argmax(1).numpy() == labels.best[held_out]).sum())
        checks.append(HeldOutCheck(logits, hits))
    return checks

"""The verdicts on one attribute, which come from an audit whatever the method.

A method's detector gives scores and not probabilities, so only `bench` reads its verdicts.
"""

from dataclasses import replace

import numpy as np

from labelsift.audit import Audit, audit
from labelsift.audit.names import Junk, Names
from labelsift.methods.interface import Problem, Trained


def judge(
    problem: Problem, trained: Trained, attribute: int, names: Names | Junk | None = None
) -> Audit:
    """Return the audit of the early features, with a classifier that reads the final ones."""
    labels, settings = problem.labels[attribute], problem.settings

    def audit_of(features: np.ndarray) -> Audit:
        return audit(
            features, labels, settings.balance, settings.seed, names=names, device=problem.device
        )

    result = audit_of(trained.early_features)
    if trained.features is not trained.early_features:
        result = replace(result, head=audit_of(trained.features).head)
    if trained.logit_factors:
        result.head.scale.mul_(trained.logit_factors[attribute])
        result.head.biases.mul_(trained.logit_factors[attribute])
    if not trained.bounds_noise:
        noise_interval, prior_interval = (
            (result.noise_interval[0], 1.0),
            (result.prior_interval[0], 1.0),
        )
        result = replace(result, noise_interval=noise_interval, prior_interval=prior_interval)
    return result

"""The default method on frozen features: no network is trained, and the audit does the rest."""

import numpy as np

from labelsift.methods.interface import BaselineModel, Problem, Trained


def train(problem: Problem) -> Trained:
    features, attributes = np.asarray(problem.inputs), len(problem.labels)
    return Trained(
        network=None,
        features=features,
        features_of=np.asarray,
        predicts_by_audit=True,
        verdicts=[None] * attributes,
        history=[[] for _ in range(attributes)],
        early_features=features,
        noise_units=[None] * attributes,
        # The audit predicts out of fold, so the comparison is fair even without a test set.
        baselines=[BaselineModel(features)] * attributes,
    )

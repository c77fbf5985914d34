"""The rival that believes every label: the audit's kind of classifier, tuned and not cleaned."""

from dataclasses import dataclass

import numpy as np

from labelsift.audit.calibration import Calibration, Evidence
from labelsift.audit.head import KernelHead
from labelsift.audit.inference import MOST_ROWS_TO_CALIBRATE
from labelsift.audit.records import NO_LABEL, Labels
from labelsift.audit.ridge import Ridge
from labelsift.audit.scores import Scores, one_hot
from labelsift.audit.sphere import Sphere, sample

PENALTIES = (0.1, 0.3, 1.0, 3.0, 10.0)


@dataclass(frozen=True)
class Plain:
    head: KernelHead
    agreement: float  # of held-out predictions with the given labels


def plain_classifier(features: np.ndarray, labels: Labels, balance: bool, seed: int) -> Plain:
    rows = np.flatnonzero(labels.given != NO_LABEL)
    own = Labels(labels.given, labels.n_classes, np.full(len(features), NO_LABEL), labels.groups)
    own = own.subset(rows)
    ridge = Ridge(Sphere.of(features), rows, own, seed)
    moments = ridge.moments(one_hot(own.given, own.n_classes))
    penalty = min(PENALTIES, key=lambda tried: ridge.squared_error(moments, own.given, tried))
    scores = Scores.collect(ridge.held_out(moments, penalty), own)
    some = sample(np.arange(len(rows)), MOST_ROWS_TO_CALIBRATE, seed)
    believed = (scores.classes[some] == own.given[some, None]).astype(np.float32)
    evidence = Evidence(believed, np.zeros(len(some), np.float32))
    calibration = Calibration.untrained(own.n_classes).refitted(scores.subset(some), evidence)
    ridge = ridge.for_last_fit(own.given)
    weights = ridge.weights(ridge.moments(one_hot(own.given, own.n_classes)), penalty)
    head = KernelHead.of(ridge, weights, calibration, np.inf)
    if balance:
        head.balance(np.bincount(own.given, minlength=own.n_classes))
    predicted = scores.class_with_most(calibration.chances(scores)[0])
    return Plain(head, float((predicted == own.given).mean()))

"""The verdicts on one attribute: those of the method's detector, or else those of an audit."""

from dataclasses import replace

import numpy as np

from labelsift.audit import Audit, audit
from labelsift.audit.names import Junk, Names
from labelsift.audit.records import NO_LABEL, Verdicts
from labelsift.methods.interface import Problem, Trained


def judge(
    problem: Problem, trained: Trained, attribute: int, names: Names | Junk | None = None
) -> tuple[Verdicts, Audit]:
    """Return the verdicts, and an audit whose classifier reads the features of `trained`."""
    labels, settings = problem.labels[attribute], problem.settings

    def audit_of(features: np.ndarray) -> Audit:
        return audit(features, labels, settings.balance, settings.seed, names=names)

    audited, detected = audit_of(trained.features), trained.verdicts[attribute]
    if not isinstance(problem.inputs, np.ndarray):
        # The network vouches for the labels that it has memorised, so it cannot bound the noise.
        lowest, highest = trained.noise_intervals[attribute] or (audited.noise_interval[0], 1.0)
        interval = lowest, max(highest, audited.noise_interval[1])
        audited = replace(audited, noise_interval=interval, prior_interval=interval)
    elif trained.features is not problem.inputs:
        # The frozen backbone has memorised no label, so its features judge the labels better.
        audited = replace(audit_of(problem.inputs), head=audited.head)
    if not detected:
        return audited.verdicts, audited
    untrusted = labels.trusted == NO_LABEL
    verdicts = detected.with_junk(audited.junk * untrusted).with_defaults(~audited.judged, labels)
    return verdicts, replace(
        audited, prior_verdicts=verdicts.where(untrusted, audited.prior_verdicts)
    )

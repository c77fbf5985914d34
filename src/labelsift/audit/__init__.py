"""The audit: features and noisy labels in, verdicts and a classifier out. It knows no images."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from labelsift.audit import verdicts
from labelsift.audit.head import KernelHead
from labelsift.audit.inference import Belief, Inference
from labelsift.audit.records import NO_LABEL, Labels, Looks, Verdicts
from labelsift.audit.ridge import Ridge
from labelsift.audit.scores import Scores, one_hot
from labelsift.audit.sphere import Sphere
from labelsift.audit.strays import stray_chances
from labelsift.audit.unjudged import invisible, unrecognised, without_witnesses
from labelsift.progress import track

__all__ = ["Audit", "audit"]

PENALTY, FINAL_PENALTY = 0.5, 0.3
# Where features say little, a row's label comes back to it through its neighbours' beliefs, and
# the rounds build on that echo. A stiffer fit damps it.
STIFFER = 4
ROUNDS, ROUNDS_WITH_GUESSES = 8, 3
FIRST_OUTSIDERS = 0.1
FINAL_POWER = 2  # sharper targets make a better classifier
KNOWN_CALLED_UNKNOWN = 0.05
HIGHEST_UNKNOWN_TOP = 0.7  # of the usual top score


@dataclass(frozen=True)
class Audit:
    verdicts: Verdicts
    head: KernelHead
    looks: Looks
    too_small: np.ndarray  # the classes that were not judged
    agreement: float  # of held-out predictions with the given labels
    history: list[dict[str, float]]  # a row for each round


def audit(features: np.ndarray, labels: Labels, balance: bool = False, seed: int = 0) -> Audit:
    rows = np.flatnonzero(labels.best != NO_LABEL)
    own, sphere, settled = labels.subset(rows), Sphere.of(features), without_witnesses(labels)
    with track("Judging labels", ROUNDS + 2) as advance:
        ridge, inference = Ridge(sphere, rows, own, seed), Inference(own, settled, seed)
        first, faint = _first_scores(ridge, own)
        advance(1)

        def held_out(targets: sparse.csr_array) -> Scores:
            advance(1)
            return Scores.collect(ridge.held_out(ridge.moments(targets)), own)

        belief = inference.step(held_out(_first_targets(first, own, settled)), None)
        history = [_figures(1, belief, own)]
        for number in range(2, ROUNDS + 1):
            belief = inference.step(held_out(belief.targets()), belief)
            history.append(_figures(number, belief, own))
        if len(unlearned := unrecognised(own, _predicted(belief))):
            settled = np.union1d(settled, unlearned)
            inference = Inference(own, settled, seed)
            belief = inference.step(belief.scores, belief)
        head = _head(ridge, belief, FINAL_PENALTY * (STIFFER if faint else 1), balance)
        advance(1)
    if faint:  # the classifier still does better without the labels that it doubts
        at_first = first.class_with_most(first.values)
        settled = np.union1d(settled, invisible(own, at_first, _predicted(belief)))
    # Doubting hard images finds more errors but makes a worse classifier, so it comes last.
    guessed = inference.guessed(belief)
    for _ in range(ROUNDS_WITH_GUESSES):
        belief = inference.step(belief.scores, belief, guessed)
    found = Verdicts(np.zeros((len(features), 3)), np.zeros(len(features), np.int64))
    found.probabilities[rows] = verdicts.chances_of(belief, own)
    believed = (found.kinds == 0) & (labels.given != NO_LABEL)
    strays = stray_chances(sphere, labels.given, believed, seed) * (labels.trusted == NO_LABEL)
    found.probabilities[:] = verdicts.with_strays(found.probabilities, strays)
    found.suggested[rows] = verdicts.suggestions(belief, own, found.probabilities[rows])
    verdicts.fill_unlabelled(found, head, features, np.flatnonzero(labels.best == NO_LABEL))
    agreement = history[-1]["accuracy_on_given_labels"]
    looks = verdicts.looks_of(belief, rows, len(features))
    return Audit(verdicts.sparing(found, labels, settled), head, looks, settled, agreement, history)


def _first_scores(ridge: Ridge, labels: Labels) -> tuple[Scores, bool]:
    """Fixes the penalty. Features are faint if they predict labels worse than class shares do."""
    moments = ridge.moments(one_hot(labels.best, labels.n_classes))
    shares = np.bincount(labels.best) / len(labels.best)
    faint = bool(ridge.squared_error(moments, labels.best, PENALTY) > 1 - shares @ shares)
    ridge.fix_penalty(PENALTY * (STIFFER if faint else 1))
    return Scores.collect(ridge.held_out(moments), labels), faint


def _first_targets(scores: Scores, labels: Labels, settled: np.ndarray) -> sparse.csr_array:
    """The labels as they are, with the rows that fit no class well as the first outsiders."""
    free = (labels.trusted == NO_LABEL) & ~np.isin(labels.given, settled)
    lowest = free & (scores.top < np.quantile(scores.top, FIRST_OUTSIDERS))
    return one_hot(np.where(lowest, labels.n_classes, labels.best), labels.n_classes)


def _predicted(belief: Belief) -> np.ndarray:
    return belief.scores.class_with_most(belief.calibration.chances(belief.scores)[0])


def _figures(number: int, belief: Belief, labels: Labels) -> dict[str, float]:
    labelled = labels.given != NO_LABEL
    return {
        "epoch": number,
        "loss": round(belief.loss, 6),
        "accuracy_on_given_labels": float((_predicted(belief) == labels.given)[labelled].mean()),
        "flagged": int((belief.clean(labels) < 0.5)[labelled].sum()),
    }


def _head(ridge: Ridge, belief: Belief, penalty: float, balance: bool) -> KernelHead:
    calibration, targets = belief.calibration, belief.targets(FINAL_POWER)
    # Also without outsiders to learn from, what is stranger than nearly all known images is one.
    strangeness = calibration.strangeness(belief.scores)[belief.outside < 0.5]
    rare = np.quantile(strangeness, 1 - KNOWN_CALLED_UNKNOWN) if len(strangeness) else 0
    highest = HIGHEST_UNKNOWN_TOP * calibration.usual_top
    rare = max(rare, calibration.doubt_slope * (calibration.low_top - highest))
    ridge = ridge.for_last_fit(targets.argmax(1))
    weights = ridge.weights(ridge.moments(targets), penalty)
    head = KernelHead.of(ridge, weights, calibration, min(rare, -calibration.outsider_bias))
    if balance:
        head.balance(targets.sum(0)[:-1])
    return head

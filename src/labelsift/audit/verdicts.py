"""From beliefs about true classes to the three chances of each row."""

import numpy as np
import torch
from scipy.special import expit, logit

from labelsift.audit.head import KernelHead
from labelsift.audit.inference import Belief
from labelsift.audit.records import NO_LABEL, Labels, Looks, Verdicts
from labelsift.audit.sphere import blocks

# A wrong label that suits its image passes as clean and teaches the class, so beliefs understate
# the noise, and those in outsiders lie too near one half. These correct the log-odds.
MISLABELED_SHIFT, OUTSIDER_SHIFT, STEEPNESS = 0.3, 0.25, 1.6
UNJUDGED = (0.9, 0.05, 0.05)


def chances_of(belief: Belief, labels: Labels) -> np.ndarray:
    outside = expit(STEEPNESS * (_log_odds(belief.outside) + OUTSIDER_SHIFT))
    right = belief.clean(labels) / np.maximum(belief.inside.sum(1), 1e-30)
    right = np.where(labels.given == NO_LABEL, 1, expit(_log_odds(right) - MISLABELED_SHIFT))
    return np.c_[right * (1 - outside), (1 - right) * (1 - outside), outside]


def _log_odds(chances: np.ndarray) -> np.ndarray:
    return logit(chances.astype(float).clip(0, 1))


def with_strays(chances: np.ndarray, strays: np.ndarray) -> np.ndarray:
    moved = chances * (1 - strays)[:, None]
    moved[:, 2] += strays
    return moved


def suggestions(belief: Belief, labels: Labels, chances: np.ndarray) -> np.ndarray:
    """The given class if it is clean, else the likeliest; never the given one if mislabeled."""
    scores, kinds = belief.scores, Verdicts(chances, labels.given).kinds
    barred = (scores.classes == labels.given[:, None]) & (kinds == 1)[:, None]
    by_looks = scores.class_with_most(belief.calibration.chances(scores)[0])
    by_belief = scores.class_with_most(np.where(barred, -1, belief.inside))
    kept = (kinds == 0) & (labels.given != NO_LABEL)
    return np.select([kept, kinds == 2], [labels.given, by_looks], by_belief)


def looks_of(belief: Belief, rows: np.ndarray, count: int) -> Looks:
    """Of `count` rows, of which the belief holds `rows`."""
    scores = belief.scores
    shape = count, scores.classes.shape[1]
    looks, listed = (
        Looks(np.zeros(shape, np.int32), np.zeros(shape, np.float32)),
        scores.classes < scores.n_classes,
    )
    looks.classes[rows] = scores.classes * listed
    looks.chances[rows] = belief.calibration.chances(scores)[0] * listed
    return looks


@torch.no_grad()
def fill_unlabelled(
    verdicts: Verdicts, head: KernelHead, features: np.ndarray, rows: np.ndarray
) -> None:
    for block in blocks(rows):
        inside, outside = (t.numpy() for t in head(torch.tensor(features[block]).float()))
        verdicts.probabilities[block] = np.c_[1 - outside, np.zeros(len(block)), outside]
        verdicts.suggested[block] = inside.argmax(1)


def sparing(verdicts: Verdicts, labels: Labels, classes: np.ndarray) -> Verdicts:
    """With no flag in these classes, but for what is trusted."""
    spared = np.isin(labels.given, classes) & (labels.trusted == NO_LABEL)
    return Verdicts(
        np.where(spared[:, None], UNJUDGED, verdicts.probabilities),
        np.where(spared, labels.given, verdicts.suggested),
    )

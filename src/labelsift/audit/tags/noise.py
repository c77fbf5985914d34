"""How a tag is observed, and the fit of that: equations 2 and 3 of docs/tags.md."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from scipy import optimize
from scipy.special import expit, log_expit
from torch import Tensor
from torch.nn import functional

from labelsift.audit.config import Config, Normal
from labelsift.audit.estimation import CURVATURE
from labelsift.audit.records import NO_LABEL
from labelsift.audit.tags.table import NO, YES, TagTable
from labelsift.audit.threads import one_blas_thread

# A tag's error odds are usually within this many nats of the shared ones. The prior is Student's t,
# so one tag that people treat differently can still leave the others.
RATE_SPREAD = 0.3
DEGREES_OF_FREEDOM = 3
BINS = 100  # of a tag's scores: the fit then costs the same for any number of images
MOST_STEPS = 1000
# Errors stay rarer than this, in log-odds, so that a tag never counts against itself.
MOST_MISSING, MOST_WRONG = 1.5, -1.5


class Rates(NamedTuple):
    """The error rates of one tag, as log-odds."""

    missing: float  # of no label "yes" where the tag is true
    wrong: float  # of a label "yes" where it is not

    def log_likelihood(self, log_odds: np.ndarray, labels: np.ndarray) -> float:
        """Return that of `labels`, each NO or YES, given the `log_odds` of the tag."""
        signs = 2.0 * labels - 1
        missing, wrong = expit(self)
        if_mistaken = np.where(labels == YES, wrong, missing)
        return float(np.log(if_mistaken + (1 - missing - wrong) * expit(signs * log_odds)).sum())

    def evidence(self) -> np.ndarray:
        """Return what each label adds to the log-odds of the tag. NO_LABEL is the last label."""
        of_no = log_expit(self.missing) - log_expit(-self.wrong)
        of_yes = log_expit(-self.missing) - log_expit(self.wrong)
        return np.array([of_no, of_yes, 0], np.float32)

    def shifted(self, nats: float) -> "Rates":
        return Rates(self.missing + nats, self.wrong + nats)


@dataclass(frozen=True)
class TagNoise:
    """For each tag, the line from a score to the log-odds of the tag, and the error rates."""

    slopes: np.ndarray
    biases: np.ndarray
    missing: np.ndarray
    wrong: np.ndarray
    converged: bool

    def rates(self, tag: int) -> Rates:
        return Rates(float(self.missing[tag]), float(self.wrong[tag]))

    def log_odds(self, scores: np.ndarray, tag: int) -> np.ndarray:
        """Return the log-odds of the tag before its label is seen. `scores` has all tags."""
        return float(self.slopes[tag]) * scores[tag] + float(self.biases[tag])


class LinePrior(NamedTuple):
    """The priors on the slopes and biases. The means may differ between tags."""

    slope: Normal
    bias: Normal


def fit_noise(
    scores: np.ndarray,
    table: TagTable,
    prior: LinePrior,
    config: Config,
    rates_of: TagNoise | None = None,
) -> TagNoise:
    """Return the most probable lines and rates, or with `rates_of` the lines for those rates.

    `scores` is (tags, n), and no score may depend on the label in its own cell.
    """
    centres, counts = _binned(scores, table)
    likelihood, n_tags = _LogLikelihood(centres, counts), len(scores)
    usual, vague = config.error_log_odds
    # An image's wrong tags are spread over all the tags.
    rates = (rates_of.missing, rates_of.wrong) if rates_of else (usual, usual - math.log(n_tags))
    vague = 0 if rates_of else vague
    # The rows are the slopes, the biases and the two rates. A last column holds what tags share.
    means = [np.broadcast_to(mean, n_tags) for mean in (prior.slope.mean, prior.bias.mean, *rates)]
    spread = RATE_SPREAD if vague else 0
    by_tag = [prior.slope.deviation, prior.bias.deviation, spread, spread]
    deviations = np.c_[np.outer(by_tag, np.ones(n_tags)), [0, 0, vague, vague]]
    # The optimiser's steps are scaled by how well the labels of the rarer kind pin each one down.
    informing = counts.sum((1, 3))[:, :2].min(1)
    shrinkage = 1 / np.sqrt(1 + CURVATURE * np.r_[informing, informing.sum()] * deviations**2)
    origin, steps, shrunk = map(
        torch.as_tensor, (np.array(means), deviations * shrinkage, shrinkage)
    )
    lowest = np.full(deviations.shape, -np.inf)
    if prior.slope.deviation:  # a higher score never speaks against the tag
        lowest[0, :-1] = -means[0] / steps[0, :-1].numpy()
    highest = torch.tensor([np.inf, np.inf, MOST_MISSING, MOST_WRONG])[:, None]

    def parameters(point: Tensor) -> Tensor:
        moves = steps * point.view(4, -1)
        return (origin + moves[:, :-1] + moves[:, -1:]).minimum(highest)

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        with torch.enable_grad():
            point = torch.tensor(values, requires_grad=True)
            squares = (shrunk * point.view(4, -1)).square()
            normal = (squares[:2, :-1].sum() + squares[:, -1].sum()) / 2
            tails = (squares[2:, :-1] / DEGREES_OF_FREEDOM).log1p().sum()
            total = normal + (DEGREES_OF_FREEDOM + 1) / 2 * tails - likelihood(*parameters(point))
            (gradient,) = torch.autograd.grad(total, point)
        return total.item(), gradient.numpy()

    with one_blas_thread():
        result = optimize.minimize(
            loss,
            np.zeros(deviations.size),
            jac=True,
            method="L-BFGS-B",
            bounds=optimize.Bounds(lowest.ravel()),
            options={"maxiter": MOST_STEPS, "maxcor": 20, "gtol": 0.01, "ftol": 1e-10},
        )
    slopes, biases, missing, wrong = parameters(torch.tensor(result.x)).numpy()
    # A line search may fail at the limit of a rate, where there is nothing left to gain.
    converged = result.nit < MOST_STEPS
    return TagNoise(slopes, biases, missing, wrong, converged)


class _LogLikelihood:
    """Of the given and the trusted labels, which are counted in bins of the scores."""

    def __init__(self, centres: np.ndarray, counts: np.ndarray) -> None:
        self._centres, table = torch.as_tensor(centres), torch.as_tensor(counts)
        self._no, self._yes = table[:, NO_LABEL, NO], table[:, NO_LABEL, YES]
        self._absent, self._present = table[:, NO].sum(1), table[:, YES].sum(1)
        self._checked = table[:, :2, :2].sum(3)  # by tag, true state and given label

    def __call__(self, slopes: Tensor, biases: Tensor, missing: Tensor, wrong: Tensor) -> Tensor:
        log_odds = slopes[:, None] * self._centres + biases[:, None]
        absent, present = functional.logsigmoid(-log_odds), functional.logsigmoid(log_odds)
        signed = torch.stack([-wrong, wrong, missing, -missing], 1)
        noise = functional.logsigmoid(signed).view(-1, 2, 2, 1)  # by tag, true state and label
        no = torch.logaddexp(absent + noise[:, NO, NO], present + noise[:, YES, NO])
        yes = torch.logaddexp(absent + noise[:, NO, YES], present + noise[:, YES, YES])
        by_bin = self._no * no + self._yes * yes + self._absent * absent + self._present * present
        return by_bin.sum() + (self._checked * noise[..., 0]).sum()


def _binned(scores: np.ndarray, table: TagTable) -> tuple[np.ndarray, np.ndarray]:
    """Return each bin's mean score, and the counts by tag, trusted state, given label and bin."""
    centres, counts = np.zeros((len(scores), BINS)), np.zeros((len(scores), 3, 3, BINS))
    for tag, of_tag in enumerate(scores):
        if not len(rows := table.counted(tag)):
            continue
        values = of_tag[rows]
        bins = ((values - values.min()) * ((BINS - 1) / (np.ptp(values) + 1e-6))).astype(int)
        kinds = (3 * (table.trusted[tag, rows] % 3) + table.given[tag, rows] % 3).astype(int)
        counts[tag] = np.bincount(kinds * BINS + bins, minlength=9 * BINS).reshape(3, 3, BINS)
        centres[tag] = np.bincount(bins, values, BINS) / counts[tag].sum((0, 1)).clip(1)
    return centres, counts

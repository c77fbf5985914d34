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
from labelsift.audit.tag_table import NO, YES, TagTable
from labelsift.audit.threads import one_blas_thread

# A tag's error odds are usually within this many nats of the shared ones. The prior is Student's t,
# so one tag that people treat differently can still leave the others.
RATE_SPREAD = 0.3
DEGREES_OF_FREEDOM = 3
BINS = 200  # of a tag's scores: the fit then costs the same for any number of images
# Errors stay rarer than this, in log-odds, so that a tag never counts against itself.
MOST_MISSING, MOST_WRONG = 1.5, -1.5


class Rates(NamedTuple):
    """The error rates of one tag, as log-odds."""

    missing: float  # of no label "yes" where the tag is true
    wrong: float  # of a label "yes" where it is not

    def likelihoods(self) -> np.ndarray:
        """Return P(label | true state), by state and then by label. NO_LABEL is the last label."""
        missing, wrong = expit(self)
        return np.array([[1 - wrong, wrong, 1], [missing, 1 - missing, 1]])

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
    n_tags, (usual, vague) = len(scores), config.error_log_odds
    # An image's wrong tags are spread over all the tags.
    usual_rates = np.array([usual, usual - math.log(n_tags)])
    fixed = rates_of is not None or not vague
    rates = (rates_of.missing, rates_of.wrong) if rates_of else usual_rates
    start = np.array([np.broadcast_to(v, n_tags) for v in (prior.slope[0], prior.bias[0], *rates)])
    deviations = np.array([prior.slope[1], prior.bias[1], *[0 if fixed else vague] * 2])[:, None]
    by_label = counts.sum((1, 3))
    informing = np.minimum(by_label[:, NO], by_label[:, YES]) + by_label[:, NO_LABEL]
    steps = deviations / np.sqrt(1 + CURVATURE * informing * np.square(deviations))
    shared_step = RATE_SPREAD / math.sqrt(n_tags)
    origin, scales = torch.as_tensor(start), torch.as_tensor(steps)
    line_precisions = torch.as_tensor(1 / np.maximum(deviations[:2], 1e-6) ** 2)
    likelihood = _LogLikelihood(centres, counts)

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        with torch.enable_grad():
            point = torch.tensor(values, requires_grad=True)
            moves, shared = scales * point[2:].view(4, n_tags), shared_step * point[:2, None]
            apart = ((moves[2:] - shared) / RATE_SPREAD).square() / DEGREES_OF_FREEDOM
            total = (
                (line_precisions * moves[:2].square()).sum() / 2
                + (shared / (vague or 1)).square().sum() / 2
                + (DEGREES_OF_FREEDOM + 1) / 2 * apart.log1p().sum()
                - likelihood(*(origin + moves))
            )
            (gradient,) = torch.autograd.grad(total, point)
        return total.item(), gradient.numpy()

    highest = np.full(start.shape, np.inf)
    if not fixed:
        highest[2:] = (np.array([[MOST_MISSING], [MOST_WRONG]]) - start[2:]) / steps[2:]
    with one_blas_thread():
        result = optimize.minimize(
            loss,
            np.zeros(start.size + 2),
            jac=True,
            method="L-BFGS-B",
            bounds=optimize.Bounds(-np.inf, np.r_[np.inf, np.inf, highest.ravel()]),
            options={"maxiter": 1000, "maxcor": 20, "gtol": 0.01, "ftol": 1e-9},
        )
    slopes, biases, missing, wrong = start + steps * result.x[2:].reshape(start.shape)
    return TagNoise(slopes, biases, missing, wrong, bool(result.success))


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

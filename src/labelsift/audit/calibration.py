"""From scores to the chances of each true class, fitted so as to explain the given labels."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax

from labelsift.audit.scores import Scores

# The log-odds of being an outsider rise with the outsider score, and as the best class score
# falls. The slopes are fixed: free ones would explain random flips as outsiders everywhere.
OUTSIDER_SLOPE, DOUBT_SLOPE = 4.0, 5.0
# Where the best scores vary little, a low one says more.
STEEPEST_DOUBT, DOUBT_PER_SPREAD = 15.0, 0.75
LOW_TOP = 0.6  # of the usual one; the outsider bias holds there
# Normal priors, as (mean, precision).
LOG_SCALE, CLASS_LOG_SCALE, CLASS_BIAS, OUTSIDER_BIAS = (2.3, 1), (0, 30), (0, 10), (-1.5, 1)
# Low scores are stretched. Left flat, they would explain an outsider as a toss-up between classes.
CONTRAST, LEAST_TOP = 0.4, 0.05
# Among well-separated classes, flat chances explain even flips as well as the noise matrix does,
# and the flips then pass as clean. So the scale has a floor, a multiple of log(classes).
# It is lower for few classes, where the higher one flags more right labels under human noise.
FEW_CLASSES, FLOOR_FOR_FEW, FLOOR_FOR_MANY = 20, 2.5, 3.0
STEPS = 25


@dataclass(frozen=True)
class Evidence:
    """The chance of what is known of each row, under each candidate and as an outsider."""

    inside: np.ndarray  # (n, k)
    outside: np.ndarray  # (n,)


@dataclass(frozen=True)
class Calibration:
    """Ridge shrinks small classes most, so each class has a scale and a bias of its own."""

    parameters: np.ndarray  # log scale, outsider bias, the classes' log scales, their biases
    usual_top: float = 0.0
    doubt_slope: float = DOUBT_SLOPE

    @classmethod
    def untrained(cls, n_classes: int) -> "Calibration":
        return cls(_priors(n_classes)[0])

    @property
    def scales(self) -> np.ndarray:
        return np.exp(self.parameters[0] + np.split(self.parameters[2:], 2)[0])

    @property
    def biases(self) -> np.ndarray:
        return np.split(self.parameters[2:], 2)[1]

    @property
    def outsider_bias(self) -> float:
        return float(self.parameters[1])

    @property
    def low_top(self) -> float:
        return LOW_TOP * self.usual_top

    def strangeness(self, scores: Scores) -> np.ndarray:
        return OUTSIDER_SLOPE * scores.outsider + self.doubt_slope * (self.low_top - scores.top)

    def chances(self, scores: Scores) -> tuple[np.ndarray, np.ndarray]:
        """Of each candidate if the row is no outsider, and of its being one."""
        # The unlisted classes share in every bias, or raising all would favour the given label.
        unlisted = np.log(scores.unlisted * np.exp(self.biases).mean())
        biases = np.append(self.biases, unlisted).astype(np.float32)
        inside = softmax(self._scaled(scores) + biases[scores.classes], axis=1)
        return inside, expit(self.strangeness(scores) + self.outsider_bias)

    def refitted(self, scores: Scores, evidence: Evidence) -> "Calibration":
        if not len(scores.top):
            return self
        usual_top, n_classes = float(scores.top.mean()), scores.n_classes
        spread = float(np.diff(np.quantile(scores.top, [0.6, 0.9]))[0]) + 1e-6
        slope = min(max(DOUBT_PER_SPREAD / spread, DOUBT_SLOPE), STEEPEST_DOUBT)
        means, precisions = _priors(n_classes)

        def by_class(values: np.ndarray) -> np.ndarray:
            return np.bincount(scores.classes.ravel(), values.ravel(), n_classes + 1)

        def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            trial = Calibration(parameters, usual_top, slope)
            inside, outside = trial.chances(scores)
            joint = inside * evidence.inside
            if_inside = joint.sum(1)
            likelihood = (1 - outside) * if_inside + outside * evidence.outside + 1e-9
            # Derivatives of minus the log-likelihood, first by the logits.
            slopes = (inside * if_inside[:, None] - joint) * ((1 - outside) / likelihood)[:, None]
            by_scale = by_class(slopes * trial._scaled(scores))
            by_outsider = (if_inside - evidence.outside) * outside * (1 - outside) / likelihood
            by_bias = by_class(slopes)
            by_bias = by_bias[:-1] + by_bias[-1] * softmax(trial.biases)
            gradient = np.r_[by_scale.sum(), by_outsider.sum(), by_scale[:-1], by_bias]
            pull = precisions * (parameters - means)
            total = pull @ (parameters - means) / 2 - np.log(likelihood).sum(dtype=float)
            return total / len(inside), (gradient + pull) / len(inside)

        bounds = [(_least_log_scale(n_classes), 6), (-20, 5), *[(-3, 3)] * (2 * n_classes)]
        found = minimize(loss, self.parameters, jac=True, bounds=bounds, options={"maxiter": STEPS})
        return Calibration(found.x, usual_top, slope)

    def _scaled(self, scores: Scores) -> np.ndarray:
        scales = np.append(self.scales, np.exp(self.parameters[0])).astype(np.float32)
        contrast = (scores.top.clip(0) + LEAST_TOP) ** -CONTRAST
        return scores.values * scales[scores.classes] * contrast[:, None]


def _least_log_scale(n_classes: int) -> float:
    floor = FLOOR_FOR_FEW if n_classes <= FEW_CLASSES else FLOOR_FOR_MANY
    return float(np.log(floor * np.log(n_classes)))


def _priors(n_classes: int) -> np.ndarray:
    priors = [LOG_SCALE, OUTSIDER_BIAS, *[CLASS_LOG_SCALE] * n_classes, *[CLASS_BIAS] * n_classes]
    return np.array(priors, float).T

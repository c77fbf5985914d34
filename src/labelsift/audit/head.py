"""The audit's classifier, as a plain module for `predict` and ONNX."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from labelsift.audit.calibration import (
    CONTRAST,
    LEAST_TOP,
    OUTSIDER_SLOPE,
    Calibration,
)
from labelsift.audit.ridge import SHARPNESS, Ridge

UNKNOWN_STEEPNESS = 2.0


class KernelHead(nn.Module):
    """Features in; the chances of the known classes, and of being out of set, out.

    Every number that it uses is a buffer, so a stored run does not depend on today's constants.
    """

    centre: Tensor
    spread: Tensor
    landmarks: Tensor
    sharpness: Tensor
    weights: Tensor  # a column for each class, then one for outsiders
    contrast: Tensor  # added to the top score, and the power of that sum which divides the scores
    scales: Tensor
    biases: Tensor
    outside: Tensor  # log-odds: slope on the outsider score, slope on the top score, bias

    def __init__(self, n_features: int, n_landmarks: int, n_classes: int) -> None:
        super().__init__()
        self.shape = {"n_features": n_features, "n_landmarks": n_landmarks, "n_classes": n_classes}
        self.register_buffer("centre", torch.zeros(n_features))
        self.register_buffer("spread", torch.ones(()))
        self.register_buffer("landmarks", torch.zeros(n_landmarks, n_features + 1))
        self.register_buffer("sharpness", torch.ones(()))
        self.register_buffer("weights", torch.zeros(n_landmarks, n_classes + 1))
        self.register_buffer("contrast", torch.ones(2))
        self.register_buffer("scales", torch.ones(n_classes))
        self.register_buffer("biases", torch.zeros(n_classes))
        self.register_buffer("outside", torch.zeros(3))

    @classmethod
    def of(
        cls, ridge: Ridge, weights: np.ndarray, calibration: Calibration, unknown_above: float
    ) -> "KernelHead":
        """A row whose strangeness is `unknown_above` is out of set with chance one half."""
        head = cls(len(ridge.sphere.centre), len(weights), weights.shape[1] - 1)
        bias = calibration.doubt_slope * calibration.low_top - unknown_above
        values = {
            "centre": ridge.sphere.centre,
            "spread": ridge.sphere.spread,
            "landmarks": ridge.landmarks,
            "sharpness": SHARPNESS,
            "weights": weights,
            "contrast": [LEAST_TOP, CONTRAST],
            "scales": calibration.scales,
            "biases": calibration.biases,
            "outside": UNKNOWN_STEEPNESS
            * np.array([OUTSIDER_SLOPE, -calibration.doubt_slope, bias]),
        }
        head.load_state_dict({name: torch.tensor(value) for name, value in values.items()})
        return head

    def balance(self, class_sizes: np.ndarray) -> None:
        """Predict as if all classes were equally common."""
        self.biases -= torch.tensor(np.log(class_sizes + 1), dtype=self.biases.dtype)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        centred = functional.pad((features - self.centre) / self.spread, (0, 1), value=1.0)
        cosines = functional.normalize(centred) @ self.landmarks.T
        scores = (self.sharpness * (cosines - 1)).exp() @ self.weights
        inside, (by_outsider, by_top, bias) = scores[:, :-1], self.outside
        top = inside.amax(1)
        inside = inside / ((top.relu() + self.contrast[0]) ** self.contrast[1])[:, None]
        outside = by_outsider * scores[:, -1] + by_top * top + bias
        return (inside * self.scales + self.biases).softmax(1), outside.sigmoid()

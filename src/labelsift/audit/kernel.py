"""The kernel that all of the audit's regressions share."""

from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from labelsift.audit.products import CPU, product

Vectors = TypeVar("Vectors", np.ndarray, Tensor)


def kernel(
    points: Vectors, landmarks: Vectors, sharpness: float | Tensor, device: torch.device = CPU
) -> Vectors:
    """Return exp(sharpness (cos - 1)) for unit vectors, shaped (points, landmarks).

    Arrays are multiplied on `device`, and tensors where they are.
    """
    scaled: Any = sharpness * landmarks.T
    if isinstance(points, Tensor):
        return (points @ scaled - sharpness).exp()
    exponents = product(points, scaled, device)
    exponents -= sharpness
    return np.exp(exponents, out=exponents)


def on_sphere(features: Tensor, centre: Tensor, spread: Tensor) -> Tensor:
    """Return the unit vectors that a `Sphere` gives, in operations that ONNX can export."""
    return functional.normalize(functional.pad((features - centre) / spread, (0, 1), value=1.0))

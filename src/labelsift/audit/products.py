"""Large matrix products, on the chosen device."""

import numpy as np
import torch

CPU = torch.device("cpu")


def product(left: np.ndarray, right: np.ndarray, device: torch.device) -> np.ndarray:
    """Return `left @ right`, for two arrays of one type."""
    # On AMD's processors NumPy is twice as fast as PyTorch, and Apple's GPUs have no float64.
    if device.type == "cpu" or (device.type == "mps" and left.dtype == np.float64):
        return left @ right
    return torch_product(left, right, device)


def torch_product(left: np.ndarray, right: np.ndarray, device: torch.device) -> np.ndarray:
    with torch.autocast(device.type, enabled=False):  # the regression needs full precision
        result = torch.as_tensor(left, device=device) @ torch.as_tensor(right, device=device)
    return result.cpu().numpy()

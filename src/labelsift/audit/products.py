"""Large matrix products, on the chosen device."""

import numpy as np
import torch

CPU = torch.device("cpu")


def product(left: np.ndarray, right: np.ndarray, device: torch.device) -> np.ndarray:
    """Return `left @ right`, for two arrays of one type."""
    # On AMD's processors NumPy can be twice as fast as PyTorch, and Apple's GPUs have no float64.
    if device == CPU or (device.type == "mps" and left.dtype == np.float64):
        return left @ right
    result = torch.as_tensor(left, device=device) @ torch.as_tensor(right, device=device)
    return result.cpu().numpy()

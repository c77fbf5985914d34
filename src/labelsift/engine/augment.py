"""Augmentations. Each takes its randomness as numbers in [0, 1), so that it can be repeated."""

import math

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from labelsift.models.preprocessing import Preprocessing

DRAWS = 5  # random numbers per image
SMALLEST_AREA = 0.08


def shift_and_flip(pixels: Tensor, draws: Tensor) -> Tensor:
    """Move each image of a batch by up to an eighth of its side, and mirror half of them."""
    side = pixels.shape[-1]
    max_shift = max(1, side // 8)
    top, left = (draws[:, :2] * (2 * max_shift + 1)).long().T
    padded = functional.pad(pixels, (max_shift,) * 4, mode="reflect")
    windows = padded.unfold(2, side, 1).unfold(3, side, 1)
    moved = windows[torch.arange(len(pixels), device=pixels.device), :, top, left]
    return torch.where(is_mirrored(draws)[:, None, None, None], moved.flip(3), moved)


def is_mirrored(draws: Tensor) -> Tensor:
    return draws[:, 2] < 0.5


def imagenet_crop(
    image: Image.Image, preprocessing: Preprocessing, draws: list[float]
) -> np.ndarray:
    """Crop 8 to 100% of the picture at an aspect ratio of 3:4 to 4:3, and mirror half."""
    across, down, mirror, scale, aspect = draws
    area = image.width * image.height * (SMALLEST_AREA + (1 - SMALLEST_AREA) * scale)
    ratio = (4 / 3) ** (2 * aspect - 1)
    width = min(math.ceil(math.sqrt(area * ratio)), image.width)
    height = min(math.ceil(math.sqrt(area / ratio)), image.height)
    left, top = int(across * (image.width - width + 1)), int(down * (image.height - height + 1))
    crop = image.resize(
        (preprocessing.size, preprocessing.size),
        Image.Resampling[preprocessing.resample.upper()],
        (left, top, left + width, top + height),
    )
    pixels = np.array(crop).transpose(2, 0, 1)
    return pixels[:, :, ::-1] if mirror < 0.5 else pixels

"""Blank, blurry and tiny images, each judged against the median of its data set."""

import numpy as np

from labelsift.audit.sphere import blocks

# Shares of the set's median, below which an image is noted.
BLANK, BLURRY, TINY = 0.04, 0.25, 0.3
HALF_LOST = 2  # the ratio of the sides at which a central square loses half of the picture


def faults_of(appearances: np.ndarray, usual: np.ndarray) -> dict[str, np.ndarray]:
    """Return a mask for each fault. `usual` is from `usual_measures`."""
    contrast, sharpness, side = (_measures(appearances) / usual.clip(1e-6)).T
    blank = (contrast < BLANK) & (usual[0] > 0)
    return {
        "blank": blank,
        "blurry": (sharpness < BLURRY) & ~blank & (usual[1] > 0),
        "tiny": side < TINY,
    }


def usual_measures(appearances: np.ndarray) -> np.ndarray:
    return np.median(_measures(appearances), axis=0)


def wide_share(appearances: np.ndarray) -> float:
    """Return the share of the pictures of which a central square loses half or more."""
    sides = appearances["size"]
    return float((sides.max(1) >= HALF_LOST * sides.min(1)).mean())


def _measures(appearances: np.ndarray) -> np.ndarray:
    grey = appearances["grey"]
    contrast = [np.ptp(grey[rows], axis=(1, 2)) for rows in blocks(np.arange(len(grey)))]
    side = np.sqrt(appearances["size"].prod(1, dtype=float))
    return np.c_[np.concatenate(contrast), appearances["sharpness"], side]

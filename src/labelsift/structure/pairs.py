"""Candidate pairs of near-duplicates, and the evidence on each pair.

Features and thumbnails give the candidates. Their pixels are then aligned and compared.
"""

from dataclasses import dataclass

import numpy as np
import torch

from labelsift.audit.products import CPU
from labelsift.audit.sphere import blocks
from labelsift.data.appearance import COLOUR_SIDE
from labelsift.structure.alignment import COARSE_SIDE, detail_correlation, detail_share
from labelsift.structure.neighbours import nearest

BY_FEATURES, BY_THUMBNAIL = 4, 2  # candidates for each image
MIN_CORRELATION = 0.65
# Pictures with little detail match by chance, so they need a higher correlation. Different digits
# of 8 × 8 pixels have a detail share under 0.03 and correlate up to 0.93; photos have about 0.12.
LITTLE_DETAIL, ENOUGH_DETAIL, MIN_CORRELATION_WITH_LITTLE_DETAIL = 0.02, 0.04, 0.95
# The neighbours of these ranks are taken to be different pictures. They show how well an image
# correlates with its mere look-alikes, and a copy must do better by the margin.
LOOK_ALIKE_RANKS, MARGIN = range(12, 16), 0.3
# For an unchanged copy: the root mean square difference of the colours, in levels and as a share
# of their contrast, and the correlation.
MAX_DIFFERENCE, MAX_SHARE_OF_CONTRAST, UNCHANGED_CORRELATION = 2.5, 0.06, 0.8
MAX_COLOUR_CAST = 12  # levels by which two versions may differ in colour, apart from brightness


@dataclass(frozen=True)
class Pairs:
    """Pairs of rows whose fine detail correlates. The other fields are masks over the pairs."""

    left: np.ndarray
    right: np.ndarray
    unchanged: np.ndarray  # nearly the same pixels, as after resizing or saving again
    distinctive: np.ndarray  # they match better than chance and than their look-alikes do
    common: np.ndarray  # more than a dozen other images match too

    @property
    def copies(self) -> np.ndarray:
        """The pairs that are copies on their own evidence. `backgrounds.py` judges the common."""
        return self.distinctive | (self.unchanged & ~self.common)


def correlated_pairs(
    features: np.ndarray, appearances: np.ndarray, queries: np.ndarray, device: torch.device = CPU
) -> Pairs:
    """Compare each of the rows `queries` with its nearest neighbours among all rows."""
    outlines = np.concatenate([_outline(appearances[b]) for b in blocks(np.arange(len(features)))])
    neighbours = nearest(outlines, queries, LOOK_ALIKE_RANKS.stop, device)
    candidates = neighbours[:, :BY_THUMBNAIL]
    if features.shape[1]:
        neighbours = nearest(features, queries, LOOK_ALIKE_RANKS.stop, device)
        candidates = np.c_[candidates, neighbours[:, :BY_FEATURES]]
    correlations = _correlations(appearances, queries, candidates)
    query, column = np.nonzero(correlations > MIN_CORRELATION)
    left, right, correlation = (
        queries[query],
        candidates[query, column],
        correlations[query, column],
    )

    look_alikes = neighbours[:, LOOK_ALIKE_RANKS.start :]
    matched, of_pair = np.unique(query, return_inverse=True)
    with_look_alikes = _correlations(appearances, queries[matched], look_alikes[matched])[of_pair]
    # Features that a mirror changes may rank the copy itself among the look-alikes.
    best_look_alike = (with_look_alikes * (look_alikes[query] != right[:, None])).max(1, initial=0)

    left_colours, right_colours = _colours(appearances, left), _colours(appearances, right)
    contrast = np.sqrt(left_colours.var(1).mean(1))
    difference = np.sqrt(np.square(left_colours - right_colours).mean((1, 2)))
    return Pairs(
        left,
        right,
        unchanged=(difference < np.minimum(MAX_DIFFERENCE, MAX_SHARE_OF_CONTRAST * contrast))
        & (correlation > UNCHANGED_CORRELATION),
        distinctive=(correlation > best_look_alike + MARGIN)
        & (correlation > _chance_correlation(appearances, left, right))
        & (_colour_cast(left_colours, right_colours) < MAX_COLOUR_CAST),
        common=best_look_alike > MIN_CORRELATION,
    )


def _correlations(appearances: np.ndarray, queries: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Align each query with each of its `others`. A pair that comes twice is aligned once."""
    if not others.size:
        return np.zeros(others.shape, np.float32)
    low, high = np.minimum(queries[:, None], others), np.maximum(queries[:, None], others)
    keys, pair_of = np.unique(low * len(appearances) + high, return_inverse=True)
    (left, right), grey = np.divmod(keys, len(appearances)), appearances["grey"]
    parts = [
        detail_correlation(grey[left[b]], grey[right[b]]) for b in blocks(np.arange(len(keys)))
    ]
    return np.concatenate(parts)[pair_of].reshape(others.shape)


def _chance_correlation(appearances: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return the correlation that each pair could reach by chance, given its amount of detail."""
    details = np.zeros(len(appearances))
    for block in blocks(np.union1d(left, right)):
        details[block] = detail_share(appearances["grey"][block])
    return np.interp(
        np.maximum(details[left], details[right]),
        [LITTLE_DETAIL, ENOUGH_DETAIL],
        [MIN_CORRELATION_WITH_LITTLE_DETAIL, MIN_CORRELATION],
    )


def _outline(appearances: np.ndarray) -> np.ndarray:
    """Return coarse thumbnails whose cosines do not change with a mirror or with brightness."""
    side, step = COARSE_SIDE, appearances["grey"].shape[1] // COARSE_SIDE
    grey = appearances["grey"].reshape(-1, side, step, side, step).mean((2, 4), dtype=np.float32)
    grey -= grey.mean((1, 2), keepdims=True) - 1e-3
    left, right = grey[:, :, : side // 2], grey[:, :, : side // 2 - 1 : -1]
    return np.c_[left + right, np.abs(left - right)].reshape(len(grey), -1)


def _colours(appearances: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return appearances["colours"][rows].reshape(len(rows), COLOUR_SIDE**2, 3).astype(float)


def _colour_cast(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Compare mean colours at equal brightness: one product in red and in blue is two pictures."""
    means = [colours.mean(1) + 10 for colours in (left, right)]
    first, second = (100 * mean / mean.mean(1, keepdims=True) for mean in means)
    return np.sqrt(np.square(first - second).mean(1))

"""Many images that all match each other: copies of one picture, or photos of one background.

A fixed camera makes every photo correlate with every other, and two photos of the empty scene
differ no more than two saved versions of one file. What they all share is no evidence of copying.
"""

import numpy as np

from labelsift.audit.sphere import blocks, sample

MAX_LOCAL_DIFFERENCE = 12  # levels by which saving again moves a pixel of a thumbnail
MIN_SHARE_UNCHANGED = 0.9  # of the matching images; if fewer, they share only a background
MAX_SHARE_OF_SET = 0.5  # what most of a set shows is its background, even if nothing else differs
# On a shared background, a copy is at most this far, as a share of the distance at which different
# photos have their nearest neighbour. That distance is a low quantile, as the empty scenes set it.
COPY_DISTANCE, NEIGHBOUR_QUANTILE = 0.4, 0.25
ROWS_FOR_MEDIAN = 500


def copies_among(
    appearances: np.ndarray, left: np.ndarray, right: np.ndarray, unchanged: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the pairs of rows that are copies, among pairs that all show one background.

    `appearances` are those of the whole set, and `unchanged` masks the pairs of similar pixels.
    """
    members = np.union1d(left, right)
    median = np.median(_thumbnails(appearances, sample(members, ROWS_FOR_MEDIAN, 0)), axis=0)
    differences = [np.abs(_thumbnails(appearances, b) - median).max(1) for b in blocks(members)]
    alike = members[np.concatenate(differences) <= MAX_LOCAL_DIFFERENCE]
    if MIN_SHARE_UNCHANGED * len(members) <= len(alike) <= MAX_SHARE_OF_SET * len(appearances):
        return alike[:-1], alike[1:]

    distances = np.concatenate(
        [
            (_thumbnails(appearances, left[b]) - _thumbnails(appearances, right[b])).std(1)
            for b in blocks(np.arange(len(left)))
        ]
    )
    to_nearest = np.full(len(members), np.inf)
    for rows in (left, right):
        np.minimum.at(to_nearest, np.searchsorted(members, rows), distances)
    copies = unchanged & (distances < COPY_DISTANCE * np.quantile(to_nearest, NEIGHBOUR_QUANTILE))
    return left[copies], right[copies]


def _thumbnails(appearances: np.ndarray, rows: np.ndarray) -> np.ndarray:
    grey = appearances["grey"][rows].reshape(len(rows), -1)
    return np.c_[grey, appearances["colours"][rows]].astype(np.float32)

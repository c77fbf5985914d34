"""Candidate pairs of copies and related images, and the evidence on each pair.

Features and thumbnails give the candidates. Their pixels are then aligned and compared.
"""

from collections.abc import Callable

import numpy as np
import torch

from labelsift.audit.products import CPU
from labelsift.audit.sphere import blocks, unit
from labelsift.data.appearance import COLOUR_SIDE, GREY_SIDE
from labelsift.structure.alignment import ALIGNMENT, align, detail_share, detail_spread
from labelsift.structure.images import Images
from labelsift.structure.neighbours import nearest

BY_FEATURES, BY_THUMBNAIL = 4, 2  # candidates for each image
ALIGNED_AT_ONCE = 384  # pairs; more would not stay in the cache
MIN_CORRELATION, MAX_BY_CHANCE = 0.65, 0.95
# Pictures with little detail match by chance, so they need a higher correlation. Different digits
# of 8 × 8 pixels have a detail share under 0.03 and correlate up to 0.93; photos have about 0.12.
DETAIL_SHARES = 0.02, 0.04  # little, and enough
# So do a few strokes, whose detail lies in a third of the area. That of a photo fills most of it.
DETAIL_SPREADS = 0.35, 0.7
# The neighbours of these ranks are taken to be different pictures. They show how well an image
# correlates with its mere look-alikes, and a copy must do better by the margin.
LOOK_ALIKE_RANKS, MARGIN = range(12, 16), 0.3
# Of the distance to the last look-alike: in the outlines, and in the features.
NEAR_SHARES = 0.8, 0.7
# For an unchanged copy: the root mean square difference of the colours, in levels and as a share
# of their contrast, and the correlation.
MAX_DIFFERENCE, MAX_SHARE_OF_CONTRAST, UNCHANGED_CORRELATION = 2.5, 0.06, 0.8
MAX_COLOUR_CAST = 12  # levels by which two versions may differ in colour, apart from brightness

Measure = Callable[[np.ndarray], np.ndarray]  # gives a number for each thumbnail
PAIR = np.dtype(
    [
        ("left", np.int64),
        ("right", np.int64),
        ("alignment", ALIGNMENT),
        ("matching", bool),  # their fine detail correlates better than by chance
        ("unchanged", bool),  # nearly the same pixels, as after resizing or saving again
        ("distinctive", bool),  # they match in colour too, and better than their look-alikes do
        ("common", bool),  # more than a dozen other images match too
        ("near", bool),  # far nearer to each other than to their look-alikes, as frames are
    ]
)


def candidate_pairs(images: Images, queries: np.ndarray, device: torch.device = CPU) -> np.ndarray:
    """Compare the rows `queries` with their nearest neighbours, and return each PAIR of note."""
    ranked = [nearest(space, queries, LOOK_ALIKE_RANKS.stop, device) for space in images.spaces]
    counts = zip(ranked, (BY_THUMBNAIL, BY_FEATURES), strict=False)
    candidates = np.concatenate([rows[:, :count] for rows, count in counts], axis=1)
    query = np.arange(len(queries)).repeat(candidates.shape[1])
    pairs = compared(images, queries[query], candidates.ravel())
    if len(ranked) == len(NEAR_SHARES):
        by_space = zip(images.spaces, ranked, NEAR_SHARES, strict=True)
        pairs["near"] = np.all([_are_near(pairs, queries, *each) for each in by_space], axis=0)

    correlation = pairs["alignment"]["correlation"]
    places = np.flatnonzero(correlation > MIN_CORRELATION)
    matched, of_pair = np.unique(query[places], return_inverse=True)
    others = ranked[-1][matched, LOOK_ALIKE_RANKS.start :]
    aligned = _aligned(images, queries[matched].repeat(others.shape[1]), others.ravel())
    # Features that a mirror changes may rank the copy itself among the look-alikes.
    is_other = others[of_pair] != pairs["right"][places, None]
    best = (aligned["correlation"].reshape(others.shape)[of_pair] * is_other).max(1, initial=0)
    pairs["distinctive"][places] &= correlation[places] > best + MARGIN
    pairs["common"][places] = best > MIN_CORRELATION
    return pairs[(correlation > MIN_CORRELATION) | pairs["near"]]


def compared(images: Images, left: np.ndarray, right: np.ndarray, slack: float = 0) -> np.ndarray:
    """Return each PAIR with what its two thumbnails say, without regard to look-alikes.

    A pair matches even if its correlation falls short by `slack`.
    """
    pairs = np.zeros(len(left), PAIR)
    pairs["left"], pairs["right"], pairs["alignment"] = left, right, _aligned(images, left, right)
    correlation = pairs["alignment"]["correlation"]
    places = np.flatnonzero(correlation + slack > MIN_CORRELATION)
    ends, reached = np.array([left[places], right[places]]), correlation[places] + slack
    by_detail = reached > _chance_correlation(images, ends, detail_share, DETAIL_SHARES)
    by_spread = reached > _chance_correlation(images, ends, detail_spread, DETAIL_SPREADS)
    pairs["matching"][places] = by_detail & by_spread
    # A copy still faces a close look, which tells strokes apart if the files are large enough.
    pairs["distinctive"][places] = by_detail & (by_spread | ~_has_small_file(images, *ends))
    for some in blocks(places):
        first, second = (_colours(images.appearances, rows[some]) for rows in (left, right))
        contrast = np.sqrt(first.var(1).mean(1))
        difference = np.sqrt(np.square(first - second).mean((1, 2)))
        same = difference < np.minimum(MAX_DIFFERENCE, MAX_SHARE_OF_CONTRAST * contrast)
        pairs["unchanged"][some] = same & (correlation[some] > UNCHANGED_CORRELATION)
        pairs["distinctive"][some] &= _colour_cast(first, second) < MAX_COLOUR_CAST
    return pairs


def _aligned(images: Images, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return the ALIGNMENT of each pair. A pair that comes twice is aligned once."""
    keys = np.minimum(left, right) * len(images) + np.maximum(left, right)
    keys, pair_of = np.unique(keys, return_inverse=True)
    (low, high), grey = np.divmod(keys, len(images)), images.appearances["grey"]
    small = _has_small_file(images, low, high)
    # Without their finest detail, only photos keep enough to be told apart.
    spreads = _measured(images, np.array([low[small], high[small]]), detail_spread)
    small[small] = spreads.max(0) > DETAIL_SPREADS[1]
    batches = (slice(at, at + ALIGNED_AT_ONCE) for at in range(0, len(keys), ALIGNED_AT_ONCE))
    parts = [align(grey[low[b]], grey[high[b]], small[b]) for b in batches]
    alignments = np.concatenate([np.empty(0, ALIGNMENT), *parts])[pair_of]
    alignments["swapped"] ^= left > right
    return alignments


def _has_small_file(images: Images, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    sides = images.appearances["size"]
    return np.minimum(sides[left], sides[right]).max(1, initial=0) < 2 * GREY_SIDE


def _are_near(
    pairs: np.ndarray, queries: np.ndarray, vectors: np.ndarray, ranked: np.ndarray, share: float
) -> np.ndarray:
    def distances(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        parts = blocks(np.arange(len(left)))
        steps = (unit(vectors[left[b]]) - unit(vectors[right[b]]) for b in parts)
        return np.concatenate([np.linalg.norm(step, axis=1) for step in steps])

    to_look_alike = np.full(len(vectors), np.inf)
    to_look_alike[queries] = distances(queries, ranked[:, -1])
    left, right = pairs["left"], pairs["right"]
    return distances(left, right) < share * np.minimum(to_look_alike[left], to_look_alike[right])


def _chance_correlation(
    images: Images, ends: np.ndarray, measure: Measure, little_and_enough: tuple[float, float]
) -> np.ndarray:
    """Return the correlation that each pair could reach by chance, given a measure of detail."""
    most = _measured(images, ends, measure).max(0)
    return np.interp(most, little_and_enough, [MAX_BY_CHANCE, MIN_CORRELATION])


def _measured(images: Images, rows: np.ndarray, measure: Measure) -> np.ndarray:
    distinct, places = np.unique(rows, return_inverse=True)
    # Filled in place: a small tensor kept from each block would pin the freed memory around it.
    values = np.empty(len(distinct))
    for block in blocks(np.arange(len(distinct))):
        values[block] = measure(images.appearances["grey"][distinct[block]])
    return values[places].reshape(rows.shape)


def _colours(appearances: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return appearances["colours"][rows].reshape(len(rows), COLOUR_SIDE**2, 3).astype(float)


def _colour_cast(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Compare mean colours at equal brightness: one product in red and in blue is two pictures."""
    means = [colours.mean(1) + 10 for colours in (left, right)]
    first, second = (100 * mean / mean.mean(1, keepdims=True) for mean in means)
    return np.sqrt(np.square(first - second).mean(1))

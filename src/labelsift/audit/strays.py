"""Outsiders that agree on a label, as an ambiguous search query gives.

They vouch for each other, so held-out scores pass them. What shows them is that they are no more
like the core of their class than the images of other classes are.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import expit

from labelsift.audit.sphere import Sphere, blocks, sample, unit

NEIGHBOURS = 25
MOST_MEMBERS = 2000  # of a class, among which neighbours are sought
MOST_OTHERS = 2000
FEWEST_MEMBERS = 80
FEWEST_CLASSES = 4  # with fewer, the other classes are this one's opposite and no fair sample
# In standard deviations of the other classes' likeness to the core.
STRAY_BELOW, CORE_ABOVE = 0.5, 1.7
LEAST_SPREAD = 0.27  # of the way from the other classes to this one
# Of the members' usual likeness. Centring puts few classes opposite each other, outsiders at 0.
UNRELATED = 0.1
CORE_SHARE = 0.6  # a class with less in its core has several kinds, and none of them is strange
STRAY_SHARES = (0.05, 0.3)  # fewer are the tail that a real class has, such as an unusual pose
MOST_CHANCE = 0.85  # a rare but real kind of the class looks just the same


def members_by_class(classes: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    ranked = rows[np.argsort(classes[rows], kind="stable")]
    if len(ranked):
        yield from np.split(ranked, np.flatnonzero(np.diff(classes[ranked])) + 1)


def core_of(vectors: np.ndarray) -> np.ndarray:
    """The mean direction of the nearer half, so that a minority does not pull it."""
    core = vectors.mean(0)
    for _ in range(5):
        likeness = vectors @ core
        core = vectors[likeness >= np.median(likeness)].mean(0)
    return unit(core)


def stray_chances(
    sphere: Sphere, classes: np.ndarray, believed: np.ndarray, seed: int
) -> np.ndarray:
    """For each row; 0 where its class is not `believed`."""
    rows = np.flatnonzero(believed)
    others, smoothed_others = sample(rows, MOST_OTHERS, seed), []
    likeness, judged = np.zeros(len(classes), np.float32), []
    for members in members_by_class(classes, rows):
        pool = sphere[sample(members, MOST_MEMBERS, seed)]
        smoothed_others.append(
            _smoothed(sphere[others[classes[others] == classes[members[0]]]], pool)
        )
        if len(members) >= FEWEST_MEMBERS:
            smoothed = _smoothed(pool, pool)
            judged.append((members, core := core_of(smoothed)))
            for block in blocks(members):
                whole = len(block) == len(members) == len(pool)
                likeness[block] = (smoothed if whole else _smoothed(sphere[block], pool)) @ core
    chances = np.zeros(len(classes))
    if not judged or len(smoothed_others) < FEWEST_CLASSES:
        return chances
    reference, reference_classes = np.concatenate(smoothed_others), np.sort(classes[others])
    for members, core in judged:
        null = (reference @ core)[reference_classes != classes[members[0]]]
        if len(null) >= FEWEST_MEMBERS:
            chances[members] = _chances_in_class(likeness[members], null)
    return chances


def _chances_in_class(likeness: np.ndarray, null: np.ndarray) -> np.ndarray | float:
    """From the likeness to the core of its members, and that of the other classes' images."""
    usual, others = float(np.median(likeness)), null.mean()
    spread = max(null.std(), LEAST_SPREAD * (usual - others), 1e-6)
    limit = max(others + STRAY_BELOW * spread, UNRELATED * usual)
    has_core = (likeness > others + CORE_ABOVE * spread).mean() >= CORE_SHARE
    if has_core and STRAY_SHARES[0] <= (likeness < limit).mean() <= STRAY_SHARES[1]:
        return MOST_CHANCE * expit(6 * (limit - likeness) / spread)
    return 0.0


def _smoothed(vectors: np.ndarray, pool: np.ndarray) -> np.ndarray:
    """Each vector replaced by the mean of its nearest in the pool, which takes out its quirks."""
    likeness = vectors @ pool.T
    place = len(pool) - 1 - min(NEIGHBOURS, len(pool) // 8)
    near = likeness >= np.partition(likeness, place, axis=1)[:, place, None]
    return unit(near.astype(np.float32) @ pool)

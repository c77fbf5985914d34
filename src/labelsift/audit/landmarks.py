"""The points that the kernel compares each row with. Means span the data better than rows do."""

import numpy as np
from sklearn.cluster import kmeans_plusplus

from labelsift.audit.sphere import Sphere, blocks, sample, unit

LANDMARKS = 1500
ROWS_TO_AVERAGE = 10 * LANDMARKS
# With fewer classes, landmarks by class gain nothing; with more, classes would go without.
MANY_CLASSES = range(30, LANDMARKS + 1)


def blind_landmarks(sphere: Sphere, rows: np.ndarray, seed: int) -> np.ndarray:
    """Chosen without labels, so that a held-out row's label cannot reach its own score."""
    starts = sphere[sample(rows, LANDMARKS, seed)]
    return _moved(starts, sphere, sample(rows, ROWS_TO_AVERAGE, seed))


def landmarks_by_class(
    sphere: Sphere, rows: np.ndarray, classes: np.ndarray, seed: int
) -> np.ndarray:
    """One for each class, and the rest in proportion. None blends two classes."""
    present, sizes = np.unique(classes, return_counts=True)
    quotas = 1 + (LANDMARKS - len(present)) * sizes // len(rows)
    parts = []
    for number, quota in zip(present, np.minimum(quotas, sizes), strict=True):
        own = sample(rows[classes == number], quota * ROWS_TO_AVERAGE // LANDMARKS, seed)
        parts.append(_moved(kmeans_plusplus(sphere[own], quota, random_state=seed)[0], sphere, own))
    return np.concatenate(parts)


def _moved(landmarks: np.ndarray, sphere: Sphere, rows: np.ndarray) -> np.ndarray:
    """By one step of k-means."""
    sums = 1e-3 * landmarks
    for block in blocks(rows):
        vectors = sphere[block]
        np.add.at(sums, (vectors @ landmarks.T).argmax(1), vectors)
    return unit(sums)

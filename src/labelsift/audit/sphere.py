"""Features as directions from their mean, which is how the audit compares them."""

from dataclasses import dataclass

import numpy as np

BLOCK = 2048  # rows at a time, so that no table of all rows by landmarks or classes exists


def blocks(rows: np.ndarray) -> list[np.ndarray]:
    return [rows[start : start + BLOCK] for start in range(0, len(rows), BLOCK)]


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def sample(rows: np.ndarray, most: int, seed: int) -> np.ndarray:
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(seed).choice(rows, most, replace=False))


@dataclass(frozen=True)
class Sphere:
    features: np.ndarray
    centre: np.ndarray
    spread: float

    @classmethod
    def of(cls, features: np.ndarray) -> "Sphere":
        centre, parts = features.mean(0, dtype=np.float64), blocks(np.arange(len(features)))
        squares = sum(np.square(features[rows] - centre).sum() for rows in parts)
        return cls(features, centre, float(np.sqrt(2 * squares / features.size)) or 1.0)

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        """A constant last coordinate keeps the distance from the mean, where features are few."""
        vectors = np.ones((len(rows), len(self.centre) + 1), np.float32)
        vectors[:, :-1] = (self.features[rows] - self.centre) / self.spread
        return unit(vectors)

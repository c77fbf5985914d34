"""A 2-D map of the features by t-SNE, on which similar images lie near each other."""

import numpy as np
from scipy.special import softmax
from sklearn.manifold import TSNE

from labelsift.audit.sphere import Sphere, blocks, sample

ANCHORS = 500  # t-SNE places these alone, and the other rows lie between their nearest anchors
NEAREST = 5
SOFTMAX_SCALE = 10.0


def feature_map(features: np.ndarray, seed: int) -> np.ndarray:
    sphere, rows = Sphere.of(features), np.arange(len(features))
    anchors = sphere[sample(rows, ANCHORS, seed)]
    perplexity = min(20, (len(anchors) - 1) / 3)
    places = TSNE(perplexity=perplexity, init="random", max_iter=400, random_state=seed)
    places = places.fit_transform(anchors)
    if len(anchors) == len(rows):
        return places
    parts = []
    for block in blocks(rows):
        similarity = sphere[block] @ anchors.T
        near = np.argpartition(-similarity, NEAREST)[:, :NEAREST]
        weights = softmax(SOFTMAX_SCALE * np.take_along_axis(similarity, near, 1), axis=1)
        parts.append(np.einsum("ik,ikd->id", weights, places[near]))
    return np.concatenate(parts)

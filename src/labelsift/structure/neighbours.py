"""Nearest neighbours by cosine similarity, in nearly linear time for large sets."""

import numpy as np
import torch

from labelsift.audit.products import CPU
from labelsift.audit.sphere import blocks, unit

MAX_EXACT = 30_000  # rows; up to here, comparing all with all is faster than building an index
MAX_EXACT_ON_GPU = 500_000  # a block of their similarities then takes 1 GB of its memory
QUERIES_PER_BLOCK = 512


def nearest(
    vectors: np.ndarray, queries: np.ndarray, k: int, device: torch.device = CPU
) -> np.ndarray:
    """Return up to `k` rows of `vectors` for each of the rows `queries`, nearest first."""
    k = min(k + 1, len(vectors))
    if len(vectors) <= (MAX_EXACT if device.type == "cpu" else MAX_EXACT_ON_GPU):
        neighbours = _exact(vectors, queries, k, device)
    else:
        neighbours = _approximate(vectors, queries, k)
    itself_last = np.argsort(neighbours == queries[:, None], axis=1, kind="stable")
    return np.take_along_axis(neighbours, itself_last, 1)[:, :-1]


def _exact(vectors: np.ndarray, queries: np.ndarray, k: int, device: torch.device) -> np.ndarray:
    table = torch.as_tensor(unit(vectors), dtype=torch.float32, device=device)
    parts = torch.as_tensor(queries, device=device).split(QUERIES_PER_BLOCK)
    return torch.cat([(table[rows] @ table.T).topk(k).indices for rows in parts]).cpu().numpy()


def _approximate(vectors: np.ndarray, queries: np.ndarray, k: int) -> np.ndarray:
    from usearch.index import Index

    index = Index(ndim=vectors.shape[1], metric="cos", dtype="i8", expansion_add=48)
    for rows in blocks(np.arange(len(vectors))):
        index.add(rows, vectors[rows], threads=1)  # several threads would build another graph
    keys = [index.search(vectors[rows], k).keys.reshape(len(rows), -1) for rows in blocks(queries)]
    return np.concatenate(keys).astype(np.int64)

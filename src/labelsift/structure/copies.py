"""Images that show the same picture: equal files, and resized, cropped or mirrored versions."""

from collections.abc import Callable

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from labelsift.audit.products import CPU
from labelsift.audit.sphere import split_by
from labelsift.structure.backgrounds import copies_among
from labelsift.structure.pairs import BY_THUMBNAIL, Pairs, correlated_pairs


def pictures_of(
    digests: np.ndarray,
    features: np.ndarray,
    appearances: np.ndarray,
    known: np.ndarray | None = None,
    device: torch.device = CPU,
) -> np.ndarray:
    """Return a number for each row that its copies share.

    `known` are those numbers for the first rows, which stay together and need no new search.
    Nearest neighbours are searched on `device`.
    """
    known = np.zeros(0, np.int64) if known is None else known
    _, first, file_of = np.unique(digests, return_index=True, return_inverse=True)
    groups = joined(file_of, np.pad(known, (0, len(digests) - len(known)), constant_values=-1))
    rows = np.sort(first)  # one for each distinct file
    queries = np.flatnonzero(rows >= len(known))
    if len(rows) < 2 or not len(queries):
        return groups
    if len(rows) < len(digests):
        features, appearances = features[rows], appearances[rows]

    pairs = correlated_pairs(features, appearances, queries, device)
    of_files = _linked(groups[rows], pairs.left[pairs.copies], pairs.right[pairs.copies])
    of_files = _merge_groups(of_files, features, appearances, lambda pairs: pairs.copies)
    if (pairs.common & pairs.unchanged).any():
        if len(queries) < len(rows):  # judging a background takes all the images that show it
            pairs = correlated_pairs(features, appearances, np.arange(len(rows)), device)
        of_files = _linked(of_files, *_copies_in_common_pairs(pairs, features, appearances))
    return of_files[np.searchsorted(rows, first[file_of])]


def joined(groups: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Join two groupings: rows are together if they are in either. -1 in `others` is none."""
    rows, count = np.flatnonzero(others >= 0), groups.max() + 1
    return _components(count + others.max() + 1, groups[rows], count + others[rows])[groups]


def _copies_in_common_pairs(
    pairs: Pairs, features: np.ndarray, appearances: np.ndarray
) -> np.ndarray:
    """Sort the common pairs by the background that they show, and return the rows of the copies."""
    common = np.flatnonzero(pairs.common)
    backgrounds = _linked(np.arange(len(features)), pairs.left[common], pairs.right[common])
    backgrounds = _merge_groups(
        backgrounds, features, appearances, lambda pairs: np.ones(len(pairs.left), bool)
    )
    copies = [
        copies_among(appearances, pairs.left[some], pairs.right[some], pairs.unchanged[some])
        for some in split_by(backgrounds[pairs.left], common)
    ]
    return np.concatenate([np.empty((2, 0), np.int64), *copies], axis=1)


def _merge_groups(
    groups: np.ndarray,
    features: np.ndarray,
    appearances: np.ndarray,
    accept: Callable[[Pairs], np.ndarray],
) -> np.ndarray:
    """Compare one row of each large group, since its rows' candidates may all lie within it."""
    compared = len(groups) + 1
    while True:
        _, first, sizes = np.unique(groups, return_index=True, return_counts=True)
        rows = first[sizes > BY_THUMBNAIL]
        if not 1 < len(rows) < compared:
            return groups
        pairs = correlated_pairs(features[rows], appearances[rows], np.arange(len(rows)))
        accepted, compared = accept(pairs), len(rows)
        groups = _linked(groups, rows[pairs.left[accepted]], rows[pairs.right[accepted]])


def _linked(groups: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Merge the groups of each pair of rows."""
    return _components(groups.max() + 1, groups[left], groups[right])[groups]


def _components(count: int, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    graph = sparse.coo_array((np.ones(len(left)), (left, right)), (count, count))
    return connected_components(graph, directed=False)[1].astype(np.int64)

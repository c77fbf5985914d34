"""Groupings of rows, each as an array of numbers that the rows of one group share."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse


def joined(groups: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Join two groupings: rows are together if they are in either. -1 in `others` is none."""
    rows, count = np.flatnonzero(others >= 0), groups.max() + 1
    return _components(count + others.max() + 1, groups[rows], count + others[rows])[groups]


def with_named_groups(groups: np.ndarray, names: Sequence[str | None] | None) -> np.ndarray:
    """Also join the rows that have one name in the user's group column, if there is one."""
    return groups if names is None else joined(groups, pd.factorize(np.array(names, object))[0])


def linked(groups: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Merge the groups of the rows "left" and "right" of each pair."""
    return _components(groups.max() + 1, groups[pairs["left"]], groups[pairs["right"]])[groups]


def _components(count: int, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    graph = sparse.coo_array((np.ones(len(left)), (left, right)), (count, count))
    return sparse.csgraph.connected_components(graph, directed=False)[1].astype(np.int64)

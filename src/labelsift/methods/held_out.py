"""Choosing training rows to hold out, to measure on their given labels whether training helps."""

import numpy as np

MAX_ROWS = 2000
MIN_ROWS = 100  # fewer give too noisy a score, and a set so small has none to spare


def held_out_rows(
    groups: np.ndarray, labels: np.ndarray, share: float, seed: int, fewest: int = MIN_ROWS
) -> np.ndarray:
    """Return a mask of whole groups. It takes at most half of a class, and may be empty."""
    names, group_of = np.unique(groups, return_inverse=True)
    labelled = labels >= 0
    sizes = np.bincount(group_of[labelled], minlength=len(names))
    wanted = min(MAX_ROWS, share * labelled.sum())
    order = np.random.default_rng(seed).permutation(len(names))
    order = order[sizes[order] <= wanted]
    held = np.isin(group_of, order[sizes[order].cumsum() <= wanted]) & labelled
    counts = np.bincount(labels[labelled])
    too_depleted = np.flatnonzero(2 * np.bincount(labels[held], minlength=len(counts)) > counts)
    held &= ~np.isin(group_of, group_of[held & np.isin(labels, too_depleted)])
    return held if held.sum() >= fewest else np.zeros_like(held)

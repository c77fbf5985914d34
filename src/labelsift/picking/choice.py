"""The choice itself, on arrays.

A first label is wanted for what it teaches the classifier, so unlabelled images are chosen as a
set. Another vote is wanted for the image's own label, so labelled images are chosen by doubt.
"""

from dataclasses import dataclass

import numpy as np

from labelsift.picking.design import most_instructive

# A vote that contradicts a label leaves the image in doubt, so it settles less than a first label.
WORTH_OF_ANOTHER_VOTE = 0.5


@dataclass(frozen=True)
class Pool:
    """Each array has a row for each image."""

    features: np.ndarray
    unlabelled: np.ndarray  # it has neither a given label nor a trusted one
    eligible: np.ndarray  # it may be picked
    # With a label: the probability that the likeliest class, or "out of set", is wrong. Without
    # one: the probability that the image has a class, and not the likeliest one.
    doubt: np.ndarray
    p_outsider: np.ndarray
    pictures: np.ndarray  # a number that copies share


def choose(pool: Pool, count: int, seed: int = 0) -> np.ndarray:
    """Return the rows of up to `count` eligible images, best first, with no two copies."""
    worth = pool.doubt * np.where(pool.unlabelled, 1, WORTH_OF_ANOTHER_VOTE)
    has_labelled_copy = np.isin(pool.pictures, pool.pictures[~pool.unlabelled])
    rows = np.flatnonzero(pool.eligible & ~(pool.unlabelled & has_labelled_copy))
    rows = rows[np.argsort(-worth[rows], kind="stable")]
    rows = rows[np.sort(np.unique(pool.pictures[rows], return_index=True)[1])]

    # Doubt divides the places between the two kinds. It does not say which unlabelled images to
    # take: the most doubtful ones are alike, and often unclear to people too.
    chosen = rows[:count].copy()
    first_labels = pool.unlabelled[chosen]
    if first_labels.any():
        chosen[first_labels] = most_instructive(
            pool.features,
            labelled=np.flatnonzero(~pool.unlabelled),
            candidates=rows[pool.unlabelled[rows]],
            doubt=pool.doubt,
            p_member=1 - pool.p_outsider,
            count=int(first_labels.sum()),
            seed=seed,
        )
    return chosen

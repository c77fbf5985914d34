"""How many answers a goal needs, by simulating them. This is a forecast, and guarantees nothing."""

from bisect import bisect_left
from collections.abc import Callable

import numpy as np
import scipy  # its subpackages load on first use, so commands start sooner
from scipy.special import expit, logit

from labelsift.runs.measuring.bounds import Answers, Population, random_order, running_bounds

SUREST = 1e-6  # probabilities are stored with six decimals
TRIALS = 3
SIZES = (10, 20, 30, 40, 50, 60, 80, 100, 125, 150, 200, 250, 300, 400, 500, 700, 1000, 1500, 2000)


def adding_up_to(probabilities: np.ndarray, total: float) -> np.ndarray:
    """Shift all log-odds alike, until the probabilities have this sum."""
    if not 0 < total < len(probabilities):
        return np.full(len(probabilities), float(total > 0))
    log_odds, even = (
        logit(probabilities.clip(SUREST, 1 - SUREST)),
        logit(total / len(probabilities)),
    )
    reach = np.abs(log_odds).max() + 1
    shift = scipy.optimize.brentq(
        lambda shift: expit(log_odds + shift).sum() - total, even - reach, even + reach
    )
    return expit(log_odds + shift)


def simulated_bounds(
    population: Population, so_far: Answers, more: int, total: float
) -> np.ndarray:
    """Return the bounds of each trial after `more` answers, if `total` items are wrong in all."""
    random, bounds = np.random.default_rng(0), []
    unseen = np.setdiff1d(np.arange(len(population)), so_far.order)
    left = int(np.clip(round(total - np.nansum(so_far.wrong)), 0, len(unseen)))
    chances = adding_up_to(population.expected[unseen], left).clip(SUREST, 1 - SUREST)
    for _ in range(TRIALS):
        is_wrong = np.zeros(len(population))
        is_wrong[unseen[np.argsort(random.logistic(-logit(chances)))[:left]]] = 1
        order = random_order(population.weights, random)
        order = order[np.isin(order, unseen)][:more]
        answers = Answers(
            np.r_[so_far.order, order], np.r_[so_far.wrong, is_wrong[order]], so_far.planned or more
        )
        bounds.append(running_bounds(population, answers)[-1])
    return np.array(bounds)


def fewest_answers(is_enough: Callable[[int], bool], available: int) -> int | None:
    """Return the least of SIZES that is enough, or all that are `available`, or else None."""
    sizes = sorted({min(size, available) for size in SIZES})
    place = bisect_left(sizes, True, key=is_enough)
    return sizes[place] if place < len(sizes) else None

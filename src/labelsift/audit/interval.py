"""The 90% interval for the share of wrong labels, and how trusted labels narrow it."""

import numpy as np
from scipy.special import expit, log_expit, logit
from scipy.stats import norm

from labelsift.audit.config import Config
from labelsift.audit.records import CLEAN, NO_LABEL

Interval = tuple[float, float]
TAIL = 0.05
USUAL_LOG_ODDS = -2  # of a wrong label; slopes turn around it, which keeps them apart from shifts


def is_wide(interval: Interval) -> bool:
    """Return whether the interval leaves open how clean the set is: it spans over ten points."""
    return interval[1] - interval[0] > 0.1


def noise_interval(
    lowest: np.ndarray, expected: np.ndarray, highest: np.ndarray, hidden_mistakes: float
) -> Interval:
    """Join the model's own uncertainty with that of chance.

    The arrays hold each label's probability of being wrong, under the three attributions.
    """
    # The fitted rate is as uncertain as the labels' count at a given rate, which doubles that.
    variance = 2 * (expected * (1 - expected)).sum() + 1
    margin = norm.isf(TAIL) * np.sqrt(variance) / len(expected)
    ends = [float(wrong.mean()) for wrong in (lowest, expected, highest)]
    return max(min(ends) - hidden_mistakes - margin, 0.0), min(max(ends) + margin, 1.0)


def narrowed(
    interval: Interval,
    p_wrong: np.ndarray,
    known_wrong: np.ndarray,
    offsets: np.ndarray,
    config: Config,
) -> Interval:
    """Update the `interval` with trusted labels: `known_wrong` is 1 or 0 there, and else NaN.

    The log-odds of `p_wrong` may be off by a shift and a slope. Their prior is the one under which
    the share of wrong labels has `interval`, and their posterior is found on a grid. `offsets` are
    further log-odds of single classes. Where one is large, that class says nothing about the set.
    """
    known = ~np.isnan(known_wrong)
    if not known.any():
        return interval
    log_odds, wrong = logit(p_wrong.clip(1e-6, 1 - 1e-6)), known_wrong == 1
    steps, shifts = np.linspace(-2.5, 2.5, 15), np.linspace(-20, 20, 401)[:, None]
    # Decisions on the most doubtful images alone say little about the rest, so the slope is vague.
    slopes = np.exp(2 * config.correction_slope * steps)[:, None, None]

    def on_grid(rows: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows' log-odds at each slope and shift, in bins, and the size of each bin."""
        bins, sizes = np.unique((log_odds + offsets)[rows].round(1), return_counts=True)
        return slopes * (bins - USUAL_LOG_ODDS) + USUAL_LOG_ODDS + shifts, sizes

    values, sizes = on_grid(np.ones(len(known), bool), np.zeros(len(known)))
    middle = np.clip(p_wrong.mean(), *interval)
    far = min(2 * interval[1] - middle, 1)  # the prior allows any share, but hardly any beyond this
    quantiles = (
        [0, interval[0], middle, interval[1], far, 1],
        [0, TAIL, 0.5, 1 - TAIL, 1 - TAIL**2, 1],
    )
    below = np.interp(expit(values) @ sizes / len(known), *quantiles)
    log_weight = np.log(np.diff(below, prepend=0) + 1e-300) + norm.logpdf(steps)[:, None]
    for rows, sign in ((wrong, 1), (known & ~wrong, -1)):
        values, sizes = on_grid(rows & (np.abs(offsets) < 2), offsets)
        log_weight += log_expit(sign * values) @ sizes
    weights = np.exp(log_weight - log_weight.max()).ravel()

    values, sizes = on_grid(~known, offsets)
    mean, variance = expit(values) @ sizes, (expit(values) * expit(-values)) @ sizes
    draws = np.random.default_rng(0)
    points = draws.choice(len(weights), config.sample_size, p=weights / weights.sum())
    counts = draws.normal(mean.ravel()[points], np.sqrt(variance.ravel()[points]))
    counts = wrong.sum() + counts.round().clip(0, (~known).sum())
    lowest, highest = np.quantile(counts, [TAIL, 1 - TAIL]) / len(known)
    return float(lowest), float(highest)


def over_all_labels(interval: Interval, checked: int, unchecked: np.ndarray) -> Interval:
    """Add labels that the audit cannot check, which may all be right or all be wrong.

    `unchecked` holds their true verdicts where a trusted label gives one, and else NO_LABEL.
    """
    wrong, unknown = (unchecked > CLEAN).sum(), (unchecked == NO_LABEL).sum()
    total = max(checked + len(unchecked), 1)
    lowest, highest = interval[0] * checked + wrong, interval[1] * checked + wrong + unknown
    return float(lowest / total), float(highest / total)


def most_informative_first(p_wrong: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Return keys that sort images by how fast their trusted labels narrow the interval.

    Uncertain labels say most, but a sample of only those would say nothing about the many others.
    So this is a sample without replacement, in proportion to the variance. Each image keeps its
    random number, which comes from its whole number in `ids`, as the probabilities change.
    """
    clocks = np.random.default_rng(0).exponential(size=ids.max(initial=0) + 1)[ids]
    return clocks / (p_wrong * (1 - p_wrong) + 1e-12)

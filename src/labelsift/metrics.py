"""Every measure of predictions and flags, as a share from 0 to 1; None where it is undefined."""

import numpy as np
from sklearn.metrics import average_precision_score, f1_score, precision_score, recall_score


def share(hits: np.ndarray) -> float | None:
    return float(hits.mean()) if len(hits) else None


def percent(value: float | None) -> float | None:
    return None if value is None else round(100 * value, 2)


def top_k_hits(scores: np.ndarray, labels: np.ndarray, k: int = 1) -> np.ndarray:
    """Return whether each row's label is among the `k` classes with the highest scores."""
    return (np.argsort(-scores, axis=1, kind="stable")[:, :k] == labels[:, None]).any(1)


def precision(noisy: np.ndarray, flagged: np.ndarray) -> float | None:
    """Return the share of the flagged rows that are noisy."""
    return float(precision_score(noisy, flagged)) if flagged.any() else None


def recall(noisy: np.ndarray, flagged: np.ndarray) -> float | None:
    """Return the share of the noisy rows that are flagged."""
    return float(recall_score(noisy, flagged)) if noisy.any() else None


def f1(noisy: np.ndarray, flagged: np.ndarray) -> float | None:
    return float(f1_score(noisy, flagged)) if noisy.any() else None


def stated_precision(p_clean: np.ndarray, flagged: np.ndarray) -> float | None:
    """Return the expected precision of the flags, if the probabilities are calibrated."""
    return share(1 - p_clean[flagged])


def calibration_error(right: np.ndarray, confidence: np.ndarray, bins: int = 10) -> float | None:
    """Return the expected calibration error, over bins of equal width."""
    if not len(right):
        return None
    excess = np.bincount((confidence * bins).astype(int).clip(max=bins - 1), confidence - right)
    return float(np.abs(excess).sum() / len(right))


def verdict_scores(
    kinds: np.ndarray, verdicts: np.ndarray, p_clean: np.ndarray
) -> dict[str, float | None]:
    """Score `verdicts` against an answer key, whose `kinds` are verdicts or else "unsure"."""
    scored = kinds != "unsure"
    kinds, verdicts, p_clean = kinds[scored], verdicts[scored], p_clean[scored]
    noisy, flagged = kinds != "clean", np.isin(verdicts, ["mislabeled", "out_of_set"])
    return {
        "F1": f1(noisy, flagged),
        "AP": float(average_precision_score(noisy, -p_clean)) if noisy.any() else None,
        "F1 out of set": f1(kinds == "out_of_set", verdicts == "out_of_set"),
        "clean flagged": share(flagged[~noisy]),
        "stated": stated_precision(p_clean, flagged),
        "right": precision(noisy, flagged) if noisy.any() else None,
    }

"""Which images need a look at full size, and how a small view stands in for the others."""

from dataclasses import dataclass

import numpy as np

from labelsift.audit import Audit
from labelsift.audit.records import NO_LABEL, Labels

# An outcome at least this likely by the small view is not looked at again.
SURE = 0.8


@dataclass(frozen=True)
class Alignment:
    """Gives the features of the small view the mean and the spread of those at full size.

    A regression would come closer to each image's own features, but it shrinks them towards the
    mean, and the images that were seen at full size would then look unusual beside the rest.
    """

    scale: float
    offset: np.ndarray

    @classmethod
    def of(cls, small: np.ndarray, full: np.ndarray) -> "Alignment":
        """Fit it to the two views of a random sample."""
        spreads = [np.sqrt(view.var(0, dtype=float).sum()) for view in (small, full)]
        scale = float(spreads[1] / spreads[0]) if spreads[0] else 1.0
        return cls(scale, (full.mean(0) - scale * small.mean(0)).astype(np.float32))

    def __call__(self, small: np.ndarray) -> np.ndarray:
        return self.scale * small + self.offset


def doubtful_labels(result: Audit, labels: Labels) -> np.ndarray:
    """Mask the rows whose outcome is open: the verdict, with the class where that is another.

    Weak features leave every label clean for lack of evidence, and a common class is likely for any
    image. So the classifier must also be sure by itself, with all classes taken as equally common.
    """
    candidates, given = result.candidates, labels.given
    sizes = np.bincount(given[given != NO_LABEL], minlength=labels.n_classes).clip(min=1)
    balanced = candidates.probabilities / sizes[candidates.classes]
    unlisted = (1 - candidates.probabilities.sum(1)).clip(min=0) / sizes.mean()
    balanced /= (balanced.sum(1) + unlisted)[:, None]
    is_label = candidates.classes == given[:, None]
    of_label = (balanced * is_label).sum(1)
    of_alternative = (balanced * ~is_label).max(1) / (1 - of_label).clip(min=1e-6)
    clean, mislabeled, outside = result.verdicts.probabilities.T
    other_class = np.where(given == NO_LABEL, clean, mislabeled) * of_alternative
    likeliest = np.max([np.minimum(clean, of_label), other_class, outside], axis=0)
    return (likeliest < SURE) | ~result.judged


def doubtful_predictions(confidence: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """Mask the new images whose class is open, or whether they belong to any."""
    return np.minimum(confidence, np.maximum(outside, 1 - outside)) < SURE

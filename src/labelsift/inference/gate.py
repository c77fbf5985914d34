"""Whether a checked batch passes `--max-noise`. What could not be judged counts against it."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from labelsift.audit.interval import Interval, is_wide, noise_interval
from labelsift.audit.records import VERDICTS
from labelsift.data.tag_format import YES
from labelsift.errors import LabelsiftError
from labelsift.runs.results import UNLABELED

# A small batch has a wide interval by chance alone, even if each of its verdicts is certain. Its
# upper end counts only if it is wider than that by more than this share.
WIDER_THAN_CHANCE = 0.05


@dataclass(frozen=True)
class Noise:
    """Of one attribute's judged labels in a batch."""

    interval: Interval
    labels: int
    flagged: int

    @classmethod
    def of(cls, samples: pd.DataFrame, interval: Interval) -> "Noise":
        verdicts = samples["verdict"][samples["judged"] & (samples["verdict"] != UNLABELED)]
        return cls(interval, len(verdicts), int(verdicts.isin(VERDICTS[1:]).sum()))

    @property
    def is_in_doubt(self) -> bool:
        """Whether the model cannot tell how many of the labels are wrong."""
        if not (self.labels and is_wide(self.interval)):
            return False
        certain = (np.arange(self.labels) < self.flagged).astype(float)
        by_chance = noise_interval(certain, certain, certain, 0)
        return bool(np.ptp(self.interval) - np.ptp(by_chance) > WIDER_THAN_CHANCE)

    @property
    def hidden(self) -> int:
        """How many further labels may be wrong, where the flags do not settle that."""
        most = math.ceil(self.interval[1] * self.labels)
        return max(most - self.flagged, 0) if self.is_in_doubt else 0


@dataclass(frozen=True)
class Batch:
    samples: pd.DataFrame  # a row for each readable image and attribute
    skipped: int  # images and table rows that could not be used
    noise: dict[str, Noise]  # by attribute
    has_tags: bool = False


def check_limit(max_noise: object) -> None:
    if max_noise is not None and not (isinstance(max_noise, int | float) and 0 <= max_noise <= 1):
        raise LabelsiftError(f"--max-noise cannot be {max_noise!r}. Give 0 to 1, as in 0.05.")


def why_it_fails(batch: Batch, max_noise: float | None) -> str | None:
    """Return None if the batch passes: for every attribute, few enough images are in doubt.

    All tags together are one attribute here.
    """
    if max_noise is None:
        return None
    if batch.has_tags:
        subjects = {"its tags": (batch.samples, list(batch.noise.values()))}
    else:
        by_attribute = batch.samples.groupby("attribute", sort=False)
        subjects = {f"'{name}'": (rows, [batch.noise[str(name)]]) for name, rows in by_attribute}
    for subject, (samples, noise) in subjects.items():
        against = _images_in_doubt(samples, batch.has_tags)
        against["unreadable or missing"] = batch.skipped
        total = samples["path"].nunique() + batch.skipped
        hidden = min(sum(part.hidden for part in noise), total - sum(against.values()))
        share = (sum(against.values()) + hidden) / total
        if share <= max_noise and any(part.labels for part in noise):
            continue
        against["more that may be wrong, by the upper end of the noise interval"] = hidden
        causes = ", ".join(f"{number:,} {cause}" for cause, number in against.items() if number)
        cure = (
            " The model cannot tell hard images from wrong labels here. To settle it, fit the "
            "batch together with the run's images, and review until the interval is narrow."
        )
        return (
            f"The batch does not pass --max-noise {max_noise:g}: for {subject}, {share:.1%} of "
            f"{total:,} images are flagged or could not be judged ({causes}).{cure * (hidden > 0)}"
        )
    return None


def _images_in_doubt(samples: pd.DataFrame, has_tags: bool) -> dict[str, int]:
    """Count each image once, under the first cause that holds for it."""
    labelled = samples["verdict"] != UNLABELED
    # That an image lacks a tag too rare to judge is no reason to doubt it.
    claimed = samples["label"] == YES if has_tags else labelled
    causes = {
        "flagged": samples["judged"] & samples["verdict"].isin(VERDICTS[1:]),
        f"{'with tags' if has_tags else 'in classes'} that the run cannot judge": (
            claimed & ~samples["judged"]
        ),
        "without a label": ~labelled.groupby(samples["path"]).transform("any"),
    }
    counted: set[str] = set()
    counts = {}
    for cause, rows in causes.items():
        counts[cause] = len(paths := set(samples["path"][rows]) - counted)
        counted |= paths
    return counts

"""What the report says first: how noisy the labels are, and whether cleaning helps."""

import math
from dataclasses import dataclass
from typing import Literal

from labelsift.audit.interval import is_wide
from labelsift.report.findings import interval_finding
from labelsift.runs.record import Comparison, Figures

FEW_RIGHT_FLAGS = 0.7
STANDARD_ERRORS = 1.96  # 95%


@dataclass(frozen=True)
class Gain:
    """The model's accuracy less that of the baseline, with its sampling error."""

    difference: float
    margin: float

    @classmethod
    def of(cls, comparison: Comparison | None) -> "Gain | None":
        if comparison is None or comparison.plain_accuracy is None or not comparison.images:
            return None
        # Agresti and Caffo: one added hit and miss keep the margin honest on few images.
        n = comparison.images
        accuracies = comparison.accuracy, comparison.plain_accuracy
        shares = [(accuracy * n + 1) / (n + 2) for accuracy in accuracies]
        error = math.sqrt(sum(share * (1 - share) for share in shares) / (n + 2))
        shrinkage = n / (n + 2)  # of the difference, by those additions
        return cls(accuracies[0] - accuracies[1], STANDARD_ERRORS * error / shrinkage)

    @property
    def outcome(self) -> Literal["better", "level", "worse"]:
        if abs(self.difference) <= self.margin:
            return "level"
        return "better" if self.difference > 0 else "worse"


@dataclass(frozen=True)
class Headline:
    attribute: str
    figures: Figures

    def count(self, verdict: str) -> int:
        return self.figures.counts.get(verdict, 0)

    @property
    def flags(self) -> int:
        return self.count("mislabeled") + self.count("out_of_set")

    @property
    def labelled(self) -> int:
        return self.flags + self.count("clean")

    @property
    def judged_clean(self) -> int:
        return self.count("clean") - self.figures.unjudged

    @property
    def nothing_judged(self) -> bool:
        """Whether every verdict is a default or rests on a trusted label."""
        figures = self.figures
        return figures.unjudged > 0 and figures.unjudged >= self.labelled - figures.trusted

    @property
    def is_uncertain(self) -> bool:
        """Whether the noise interval is too wide to call the other labels clean."""
        interval = self.figures.noise_interval
        return interval is not None and is_wide(interval) and not self.nothing_judged

    @property
    def interval_finding(self) -> str | None:
        return None if self.nothing_judged else interval_finding(self.figures)

    @property
    def few_flags_are_right(self) -> bool:
        expected = self.figures.expected_right_flags
        return expected is not None and expected < FEW_RIGHT_FLAGS

    @property
    def gain(self) -> Gain | None:
        """None where it cannot be known. On given labels, a right prediction may count as wrong."""
        gain, comparison = Gain.of(self.figures.comparison), self.figures.comparison
        if self.nothing_judged or not (gain and comparison):
            return None
        return gain if comparison.basis == "test" or gain.outcome == "better" else None

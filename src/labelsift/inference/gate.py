"""Whether a checked batch passes `--max-noise`. What could not be judged counts against it."""

from dataclasses import dataclass

import pandas as pd

from labelsift.audit.records import VERDICTS
from labelsift.errors import LabelsiftError
from labelsift.runs.results import UNLABELED


@dataclass(frozen=True)
class Batch:
    samples: pd.DataFrame  # a row for each readable image and attribute
    skipped: int  # files and table rows that could not be used


def check_limit(max_noise: object) -> None:
    if max_noise is not None and not (isinstance(max_noise, int | float) and 0 <= max_noise <= 1):
        raise LabelsiftError(f"--max-noise cannot be {max_noise!r}. Give 0 to 1, as in 0.05.")


def why_it_fails(batch: Batch, max_noise: float | None) -> str | None:
    """Return None if the batch passes: for every attribute, few enough images are in doubt."""
    if max_noise is None:
        return None
    for attribute, samples in batch.samples.groupby("attribute", sort=False):
        labelled = samples["verdict"] != UNLABELED
        judged = samples["judged"] & labelled
        against = {
            "flagged": (judged & samples["verdict"].isin(VERDICTS[1:])).sum(),
            "in classes that the run cannot judge": (labelled & ~judged).sum(),
            "without a label": (~labelled).sum(),
            "unreadable or missing": batch.skipped,
        }
        total = len(samples) + batch.skipped
        if (share := sum(against.values()) / total) > max_noise or not judged.any():
            causes = ", ".join(f"{number:,} {cause}" for cause, number in against.items() if number)
            return (
                f"The batch does not pass --max-noise {max_noise:g}: for '{attribute}', "
                f"{share:.1%} of {total:,} images are flagged or could not be judged ({causes})."
            )
    return None

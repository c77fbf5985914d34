"""The `notes` of samples.csv: what a person should know of an image beside its verdict."""

import numpy as np
import pandas as pd

from labelsift.audit import Audit
from labelsift.audit.names import NO_PHRASE
from labelsift.audit.records import CLEAN, NO_LABEL, OUT_OF_SET, Labels
from labelsift.runs.columns import Notes
from labelsift.runs.results import OVERLAPPING_CLASSES, UNUSUAL_GROUP

SMALLEST_GROUP = 3
UNUSUAL = 0.1  # the mean probability within a group: about two deviations from the core


def audit_notes(
    found: Audit, labels: Labels, kinds: np.ndarray, cluster: np.ndarray, phrases: list[str]
) -> Notes:
    """`kinds` are the verdicts, and `phrases` those for junk."""
    open_rows = found.judged & (labels.trusted == NO_LABEL)
    undecided = open_rows & (kinds == CLEAN)
    groups = pd.Series(found.unusual).where(undecided).groupby(cluster)
    unusual = (groups.transform("mean") > UNUSUAL) & (groups.transform("count") >= SMALLEST_GROUP)
    notes = {
        UNUSUAL_GROUP: undecided & unusual.to_numpy(),
        OVERLAPPING_CLASSES: np.isin(labels.given, found.overlapping),
    }
    junk = open_rows & (kinds == OUT_OF_SET) & (found.junk > 0.25)
    for number in np.unique(found.blamed[junk]):
        reason = "unlike its class name" if number == NO_PHRASE else f"looks like {phrases[number]}"
        notes[reason.replace(";", ",")] = junk & (found.blamed == number)
    return notes

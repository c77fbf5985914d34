"""Results with votes or with tags, for the pages, without fitting anything."""

import numpy as np
import pandas as pd
from made_up_runs import samples_of

from labelsift.runs.results import ANNOTATOR_COLUMNS, PROBABILITY_COLUMNS, VOTE_COLUMNS

TAG_FORMAT = {"column": "tags", "shape": "text", "separator": ";"}


def tagged_samples(tags, images=30):
    """Image r has the tag r % 3. Image 0 lacks tag 1, and the tag of image 2 is wrong."""
    parts = []
    for place, tag in enumerate(tags):
        row = np.arange(images)
        given = (row % 3 == place) | (row == images - 1)
        wrong = ((row == 0) & (place == 1)) | ((row == 2) & (place == 2))
        p_wrong = np.where(wrong, 0.9 - row / 100, 0.05 - row / 1000)
        part = samples_of(images, attribute=tag).assign(
            label=np.where(given, "yes", "no"),
            suggested_label=np.where(given != wrong, "yes", "no"),
            verdict=np.where(wrong, "mislabeled", "clean"),
            cluster=-1,
        )
        part[PROBABILITY_COLUMNS] = np.c_[1 - p_wrong, p_wrong, 0 * row]
        parts.append(part)
    return pd.concat(parts, ignore_index=True)


def votes():
    """Three votes on 0.png."""
    cast = [("ann", "cat"), ("<b>bo", "dog"), ("cy", "cat")]
    return pd.DataFrame([("label", "train", "0.png", *vote) for vote in cast], columns=VOTE_COLUMNS)


def annotators():
    rows = [
        ("ann", 80, 0.9, 0.84, 0.95, "dog", "fox", "", "label"),
        ("<b>bo", 60, 0.34, 0.25, 0.44, "cat", "dog", "random", "label"),
        ("cy", 2, 0.5, 0.2, 0.97, "", "", "", "label"),
    ]
    return pd.DataFrame(rows, columns=ANNOTATOR_COLUMNS)

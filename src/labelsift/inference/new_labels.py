"""Verdicts on labelled images that training has not seen: the test split, and `check`."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from labelsift.audit.config import DEFAULTS, Config
from labelsift.audit.likeness import Likeness
from labelsift.audit.new_labels import judge_new_labels
from labelsift.audit.records import NO_LABEL, Labels
from labelsift.data import Dataset
from labelsift.inference.classifier import Classifier
from labelsift.models.embedding import Embedded
from labelsift.runs.columns import joined_notes, verdict_columns
from labelsift.runs.results import OVERLAPPING_CLASSES
from labelsift.structure.faults import faults_of

UNKNOWN_CLASS = "unknown_class"


def new_samples(
    images: Dataset,
    embedded: Embedded,
    classifier: Classifier,
    classes: dict[str, list[str]],
    array: Callable[[str], np.ndarray],
    config: Config = DEFAULTS,
) -> pd.DataFrame:
    """Return a row for each image and attribute, most doubtful first.

    `array` gives the run's arrays by name, and `config` holds the settings of its audit.
    """
    faults, parts = faults_of(embedded.appearances, array("usual_appearance")), []
    likeliest = classifier.likeliest(embedded.features)
    for place, (attribute, names) in enumerate(classes.items()):
        texts = np.array([text or "" for text in images.labels[attribute]], object)
        labels = Labels.plain(pd.Index(names).get_indexer(pd.Index(texts)), len(names))
        overlapping = array(f"{place}.overlapping")
        likeness = Likeness.from_means(array(f"{place}.class_means"), overlapping, config)
        scored = classifier.logits_and_cues(embedded.features, place)
        verdicts, _ = judge_new_labels(scored, labels, likeness, config)
        unknown, predicted = (labels.given == NO_LABEL) & (texts != ""), likeliest[place][0][:, 0]
        unjudged = array(f"{place}.unjudged_classes")
        by_default = unknown | np.isin(labels.given, unjudged)
        verdicts = verdicts.with_defaults(by_default, labels)
        verdicts.suggested[unknown] = predicted[unknown]
        notes = {OVERLAPPING_CLASSES: np.isin(labels.given, overlapping), UNKNOWN_CLASS: unknown}
        columns = {
            "path": images.paths,
            "attribute": attribute,
            **verdict_columns(verdicts, texts, names),
            "judged": ~by_default,
            "notes": joined_notes(notes | faults),
            "prediction": np.array(names, object)[predicted],
            "confidence": likeliest[place][1][:, 0].astype(float).round(6),
            "digest": embedded.digests.astype(str),
        }
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts).sort_values("p_clean", kind="stable", ignore_index=True)

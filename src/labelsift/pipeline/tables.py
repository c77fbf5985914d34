"""The tables of a run, from what was learned."""

from typing import Any

import numpy as np
import pandas as pd

from labelsift.audit.records import CLEAN, NO_LABEL
from labelsift.config import Settings
from labelsift.pipeline.class_names import junk_phrases
from labelsift.pipeline.embedding import Features, datasets_of
from labelsift.pipeline.inputs import Splits
from labelsift.pipeline.notes import audit_notes
from labelsift.pipeline.training import AttributeResult, Fitted
from labelsift.runs.columns import Notes, joined_notes, rounded_probabilities, verdict_columns
from labelsift.runs.results import (
    IN_BOTH_SETS,
    LABELS_DIFFER,
    PRIOR_COLUMNS,
)
from labelsift.structure.clusters import similar_groups
from labelsift.structure.feature_map import feature_map

IN_TRAINING_AND_VALIDATION = "in training and validation sets"


def samples_table(
    features: Features, fitted: Fitted, faults: Notes, settings: Settings
) -> pd.DataFrame:
    images, (map_x, map_y) = features.splits.train, feature_map(fitted.features, settings.seed).T
    by_image = {
        "path": images.paths,
        "image": np.arange(len(images)),
        "digest": features.train.digests.astype(str),
        "group": [name or "" for name in images.groups] if images.groups else "",
        "map_x": map_x,
        "map_y": map_y,
    }
    parts = [
        pd.DataFrame(by_image | _columns(result, fitted.features, faults, settings))
        for result in fitted.results
    ]
    p_clean = np.concatenate([result.verdicts.probabilities[:, 0] for result in fitted.results])
    return pd.concat(parts).iloc[p_clean.argsort(kind="stable")].reset_index(drop=True)


def _columns(
    result: AttributeResult, features: np.ndarray, faults: Notes, settings: Settings
) -> dict[str, Any]:
    attribute, audit, labels = result.attribute, result.audit, result.attribute.labels
    names = np.array([*attribute.classes, ""], object)  # NO_LABEL is the last
    kinds = np.where(labels.given == NO_LABEL, -1, result.verdicts.kinds)
    typicality, cluster = similar_groups(features, labels, kinds == CLEAN, settings.seed)
    notes = audit_notes(audit, labels, kinds, cluster, junk_phrases(settings))
    prior = audit.unanswered  # the verdicts that would hold without trusted labels
    return {
        "attribute": attribute.name,
        **verdict_columns(result.verdicts, names[labels.given], attribute.classes),
        "judged": audit.judged,
        "notes": joined_notes(notes | faults),
        "trusted": labels.trusted != NO_LABEL,
        "table_class": attribute.table_class,
        "prior_judged": audit.checked,
        "prior_suggested_label": names[prior.suggested],
        **dict(zip(PRIOR_COLUMNS, rounded_probabilities(prior.probabilities), strict=True)),
        "deviation": audit.deviation,
        "typicality": typicality,
        "cluster": cluster,
    }


def skipped_table(splits: Splits) -> pd.DataFrame:
    rows = list(splits.train.skipped)
    for split, images in datasets_of(splits).items():
        if split != "train":
            rows += [(path, f"{reason} ({split} set)") for path, reason in images.skipped]
    return pd.DataFrame(rows, columns=["path", "reason"], dtype=str)


def duplicates_table(features: Features) -> pd.DataFrame:
    """Return a row for each image that has a copy, with the worst problem of its picture."""
    splits = features.splits
    parts = [
        pd.DataFrame(dict(enumerate(images.labels.values()))).assign(split=split, path=images.paths)
        for split, images in datasets_of(splits).items()
    ]
    table = pd.concat(parts, ignore_index=True).assign(picture=features.pictures)
    table = table[table["picture"].duplicated(keep=False)]
    attributes = list(range(len(splits.attributes)))
    in_training, in_test, in_validation = (
        table["picture"].isin(table["picture"][table["split"] == split])
        for split in ("train", "test", "validation")
    )
    label_counts = table.groupby("picture")[attributes].transform("nunique")
    problems = {
        IN_BOTH_SETS: in_training & in_test,
        IN_TRAINING_AND_VALIDATION: in_training & in_validation,
        LABELS_DIFFER: (label_counts > 1).any(axis="columns"),
    }
    table = table.assign(
        picture=pd.factorize(table["picture"])[0],
        label=[" | ".join(row) for row in table[attributes].fillna("").to_numpy()],
        problem=np.select(list(problems.values()), list(problems), ""),
    )
    columns = ["picture", "split", "path", "label", "problem"]
    return table[columns].sort_values("picture", kind="stable", ignore_index=True)


def curves_table(fitted: Fitted) -> pd.DataFrame:
    curves = pd.DataFrame(
        row | {"attribute": result.attribute.name}
        for result in fitted.results
        for row in result.history
    )
    curves = curves.sort_values("epoch", kind="stable", ignore_index=True)
    return curves[["epoch", "attribute", *curves.columns.drop(["epoch", "attribute"])]]

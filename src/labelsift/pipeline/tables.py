"""The tables of a run, from what was learned."""

from typing import Any

import numpy as np
import pandas as pd

from labelsift.audit.records import CLEAN, NO_LABEL
from labelsift.config import Settings
from labelsift.pipeline.class_names import junk_phrases
from labelsift.pipeline.embedding import Features
from labelsift.pipeline.inputs import Splits
from labelsift.pipeline.notes import audit_notes
from labelsift.pipeline.training import AttributeResult, Fitted
from labelsift.runs.columns import Notes, joined_notes, rounded_probabilities, verdict_columns
from labelsift.runs.results import (
    IN_BOTH_SETS,
    LABELS_DIFFER,
    UNANSWERED_COLUMNS,
)
from labelsift.structure.clusters import similar_groups
from labelsift.structure.feature_map import feature_map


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
        pd.DataFrame(by_image | _columns(own, fitted.features, faults, settings))
        for own in fitted.results
    ]
    p_clean = np.concatenate([own.verdicts.probabilities[:, 0] for own in fitted.results])
    return pd.concat(parts).iloc[p_clean.argsort(kind="stable")].reset_index(drop=True)


def _columns(
    result: AttributeResult, features: np.ndarray, faults: Notes, settings: Settings
) -> dict[str, Any]:
    attribute, found, labels = result.attribute, result.audit, result.attribute.labels
    names = np.array([*attribute.classes, ""], object)  # NO_LABEL is the last
    kinds = np.where(labels.given == NO_LABEL, -1, result.verdicts.kinds)
    typicality, cluster = similar_groups(features, labels, kinds == CLEAN, settings.seed)
    notes = audit_notes(found, labels, kinds, cluster, junk_phrases(settings))
    return {
        "attribute": attribute.name,
        **verdict_columns(result.verdicts, names[labels.given], attribute.classes),
        "judged": found.judged,
        "notes": joined_notes(notes | faults),
        "trusted": labels.trusted != NO_LABEL,
        "told": attribute.told,
        "unanswered_judged": found.checked,
        "unanswered_suggested_label": names[found.unanswered.suggested],
        **dict(
            zip(
                UNANSWERED_COLUMNS,
                rounded_probabilities(found.unanswered.probabilities),
                strict=True,
            )
        ),
        "deviation": found.deviation,
        "typicality": typicality,
        "cluster": cluster,
    }


def skipped_table(splits: Splits) -> pd.DataFrame:
    rows = list(splits.train.skipped)
    if splits.test is not None:
        rows += [(path, f"{reason} (test set)") for path, reason in splits.test.skipped]
    return pd.DataFrame(rows, columns=["path", "reason"], dtype=str)


def duplicates_table(features: Features) -> pd.DataFrame:
    splits = features.splits
    sets = {"train": splits.train, "test": splits.test}
    parts = [
        pd.DataFrame(dict(enumerate(images.labels.values()))).assign(split=split, path=images.paths)
        for split, images in sets.items()
        if images is not None
    ]
    table = pd.concat(parts, ignore_index=True).assign(picture=features.pictures)
    table = table[table["picture"].duplicated(keep=False)]
    attributes = list(range(len(splits.attributes)))
    distinct = table.groupby("picture")[["split", *attributes]].transform("nunique") > 1
    problems = [distinct["split"], distinct[attributes].any(axis="columns")]
    table = table.assign(
        picture=pd.factorize(table["picture"])[0],
        label=[" | ".join(row) for row in table[attributes].fillna("").to_numpy()],
        problem=np.select(problems, [IN_BOTH_SETS, LABELS_DIFFER], ""),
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

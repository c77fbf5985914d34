"""The evidence for one attribute, cut to what fits on a page."""

from dataclasses import dataclass

import pandas as pd

from labelsift.audit.records import VERDICTS
from labelsift.report import charts
from labelsift.report.annotators import Annotators
from labelsift.runs.results import UNUSUAL_GROUP, Results

MAX_CLASSES, MAX_SHARED_CLASSES = 1000, 300  # of one attribute; among several
MAX_PAIRS = 10
IMAGES_PER_TURN = 2  # of one class or pair of classes, so that no single one fills a grid
FLAGS = ["mislabeled", "out_of_set"]


@dataclass(frozen=True)
class Details:
    attribute: str
    classes: pd.DataFrame  # label, images, a count for each verdict, share flagged
    likeliest: dict[str, pd.DataFrame]  # rows of samples, by kind of flag
    unusual: pd.DataFrame  # some rows of samples that are in unusual groups
    unusual_by_class: pd.DataFrame  # label, unusual, images; the most unusual images first
    pairs: pd.DataFrame  # label, suggested_label, count; the commonest few
    pair_count: int
    confusion: charts.HeatMap | None
    errors: charts.HeatMap | None
    feature_map: charts.FeatureMap | None
    curves: list[charts.Curve]
    noise_units: list[charts.HeatMap]  # the first few
    unit_count: int
    annotators: Annotators | None

    @classmethod
    def of(
        cls, results: Results, attribute: str, images_per_grid: int, attributes: int
    ) -> "Details":
        samples = results.samples[results.samples["attribute"] == attribute]
        flagged = {kind: samples[samples["verdict"] == kind] for kind in FLAGS}
        pairs = flagged["mislabeled"].value_counts(["label", "suggested_label"]).reset_index()
        pairs = pairs[pairs["count"] > 0]
        is_unusual = samples["notes"].str.contains(UNUSUAL_GROUP, regex=False)
        history = results.curves[results.curves["attribute"] == attribute]
        units = results.noise_units.get(attribute)
        return cls(
            attribute,
            _noisiest_classes(samples).head(
                MAX_CLASSES if attributes == 1 else MAX_SHARED_CLASSES // attributes
            ),
            {kind: _likeliest(rows, kind, images_per_grid) for kind, rows in flagged.items()},
            _least_typical(samples[is_unusual], images_per_grid),
            _unusual_by_class(samples, is_unusual),
            pairs.head(MAX_PAIRS),
            len(pairs),
            charts.confusion(pairs),
            charts.prediction_errors(
                results.confusion[results.confusion["attribute"] == attribute]
            ),
            charts.feature_map(samples),
            # A round counts its flags before trusted labels apply, so samples.csv would disagree.
            charts.curves(history.drop(columns="flagged", errors="ignore")),
            [] if units is None else charts.noise_units(units, results.record.classes[attribute]),
            0 if units is None else len(units),
            Annotators.of(results.annotators, attribute, attributes),
        )


def _noisiest_classes(samples: pd.DataFrame) -> pd.DataFrame:
    counts = samples.value_counts(["label", "verdict"]).unstack(fill_value=0)
    counts = counts.reindex(columns=VERDICTS, fill_value=0).drop("", errors="ignore")
    counts["images"] = counts.sum(axis="columns")
    counts["share"] = counts[FLAGS].sum(axis="columns") / counts["images"]
    return counts.reset_index().sort_values(
        ["share", "images", "label"], ascending=[False, False, True]
    )


def _unusual_by_class(samples: pd.DataFrame, is_unusual: pd.Series) -> pd.DataFrame:
    counts = is_unusual.groupby(samples["label"]).agg(unusual="sum", images="size").reset_index()
    return counts[counts["unusual"] > 0].sort_values("unusual", ascending=False, kind="stable")


def _least_typical(unusual: pd.DataFrame, number: int) -> pd.DataFrame:
    """Return the least typical images, from each class in turn, with each class side by side."""
    rows = unusual.sort_values("typicality", kind="stable")
    rows["turn"] = rows.groupby("label").cumcount() // IMAGES_PER_TURN
    return rows.sort_values("turn", kind="stable").head(number).sort_values("label", kind="stable")


def _likeliest(flagged: pd.DataFrame, kind: str, number: int) -> pd.DataFrame:
    """Return the likeliest flags, from each pair of classes in turn. Trusted labels come last."""
    rows = flagged.rename(columns={f"p_{kind}": "probability"})
    rows = rows.sort_values("probability", ascending=False, kind="stable")
    pair = ["trusted", "label", *(["suggested_label"] if kind == "mislabeled" else [])]
    rows["turn"] = rows.groupby(pair).cumcount() // IMAGES_PER_TURN
    chosen = rows.sort_values(["trusted", "turn"], kind="stable").head(number)
    return chosen.sort_values(["trusted", "probability"], ascending=[True, False])

"""Numbers laid out for the SVG and the tables of the templates."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from labelsift.audit.records import VERDICTS
from labelsift.runs.results import UNLABELED

MAP_POINTS = 2500
MAP_SIZE = (600, 440)
MAP_COLOURS = 12  # as many as report.css has
CURVE_SIZE = (240, 100)
CURVE_POINTS = 200
MAX_CURVES = 8
HEAT_CLASSES = 12
PAIRS_TRIED = 200
MAX_UNITS = 6
MOST_DIGITS = 6  # a curve that changes only beyond these is drawn flat


@dataclass(frozen=True)
class Dots:
    name: str
    path: str  # SVG strokes of no length, which round caps turn into dots


@dataclass(frozen=True)
class FeatureMap:
    points: int
    by_class: list[Dots]
    other_classes: str
    by_verdict: list[Dots]


@dataclass(frozen=True)
class Curve:
    name: str
    points: str
    epochs: tuple[int, int]
    low: str
    high: str
    last: str


@dataclass(frozen=True)
class HeatMap:
    classes: list[str]
    values: list[list[float]]
    top: float  # the value of the strongest colour


def feature_map(samples: pd.DataFrame) -> FeatureMap | None:
    shown = samples.sample(min(len(samples), MAP_POINTS), random_state=0)
    shown = shown[np.isfinite(shown["map_x"]) & np.isfinite(shown["map_y"])]
    if shown.empty:
        return None
    x, y = (
        _stretched(shown[axis].to_numpy(), length)
        for axis, length in zip(("map_x", "map_y"), MAP_SIZE, strict=True)
    )
    strokes = np.array([f"M{a:.0f} {b:.0f}h0" for a, b in zip(x, y, strict=True)])
    labels, verdicts = shown["label"], shown["verdict"]
    flags = samples["verdict"].isin(VERDICTS[1:]).groupby(samples["label"]).agg(["sum", "size"])
    ranked = flags.drop("", errors="ignore").sort_values(["sum", "size"], ascending=False)
    worst = ranked.index[:MAP_COLOURS]
    return FeatureMap(
        len(shown),
        [Dots(name, "".join(strokes[labels == name])) for name in worst],
        "".join(strokes[~labels.isin(worst)]),
        [Dots(name, "".join(strokes[verdicts == name])) for name in (UNLABELED, *VERDICTS)],
    )


def curves(history: pd.DataFrame) -> list[Curve]:
    drawn = []
    for name in history.select_dtypes("number").columns.drop("epoch", errors="ignore"):
        rows = history[np.isfinite(history[name])]
        if rows.empty:
            continue
        rows = rows.iloc[np.linspace(0, len(rows) - 1, min(len(rows), CURVE_POINTS), dtype=int)]
        epochs = rows["epoch"].to_numpy()
        values = np.array([float(f"{value:.{MOST_DIGITS}g}") for value in rows[name]])
        x, y = _stretched(epochs, CURVE_SIZE[0]), _stretched(-values, CURVE_SIZE[1])
        points = " ".join(f"{a:.1f},{b:.1f}" for a, b in zip(x, y, strict=True))
        span = int(epochs[0]), int(epochs[-1])
        drawn.append(Curve(name, points, span, *_axis_labels(values, "accuracy" in name)))
    return drawn


def _axis_labels(values: np.ndarray, in_percent: bool) -> tuple[str, str, str]:
    """Write the lowest, highest and last value, with enough digits to tell the first two apart."""

    def written(value: float, digits: int) -> str:
        if in_percent:
            return f"{value:.{digits - 2}%}"
        return f"{value:,.{digits - 3}f}" if abs(value) >= 100 else f"{value:.{digits}g}"

    low, high = values.min(), values.max()
    enough = (n for n in range(3, MOST_DIGITS + 1) if written(low, n) != written(high, n))
    digits = next(enough, 3)
    return written(low, digits), written(high, digits), written(values[-1], digits)


def confusion(pairs: pd.DataFrame) -> HeatMap | None:
    """Plot counts by given (row) and suggested label, for the commonest pairs of classes."""
    if pairs.empty:
        return None
    chosen: set[str] = set()
    for pair in pairs[["label", "suggested_label"]].head(PAIRS_TRIED).to_numpy():
        if len(chosen.union(pair)) <= HEAT_CLASSES:  # both of a pair, or neither
            chosen.update(pair)
    classes = sorted(chosen)
    counts = pairs.set_index(["label", "suggested_label"])["count"]
    cells = counts.reindex(pd.MultiIndex.from_product([classes, classes]), fill_value=0)
    return HeatMap(classes, cells.to_numpy().reshape(len(classes), -1).tolist(), cells.max())


def prediction_errors(cells: pd.DataFrame) -> HeatMap | None:
    """Plot the confusion matrix, for the classes of its commonest errors."""
    cells = cells.rename(columns={"prediction": "suggested_label", "images": "count"})
    cells = cells.assign(right=cells["label"] == cells["suggested_label"])
    return confusion(cells.sort_values(["right", "count"], ascending=[True, False]))


def noise_units(units: np.ndarray, classes: list[str]) -> list[HeatMap]:
    """Plot the first transition matrices in percent, on the classes that they flip most."""
    unflipped = np.diagonal(units, axis1=1, axis2=2).sum(0)
    chosen = np.sort(np.argsort(unflipped, kind="stable")[:HEAT_CLASSES])
    names = [classes[number] for number in chosen]
    return [
        HeatMap(names, (100 * unit[np.ix_(chosen, chosen)]).round().tolist(), 100)
        for unit in units[:MAX_UNITS]
    ]


def _stretched(values: np.ndarray, length: int) -> np.ndarray:
    span = np.ptp(values)
    return (values - values.min()) / span * length if span else np.full(len(values), length / 2)

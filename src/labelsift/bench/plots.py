"""The plot of an experiment, as a PNG. Those of single runs show the first seed that has run."""

import io
from collections.abc import Callable

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import ImageOps

from labelsift.bench.folder import CellRecord
from labelsift.bench.grid import Entry, Grid
from labelsift.bench.results import Finished
from labelsift.bench.task import NoisyTask
from labelsift.data.decode import decode

STYLE = {"text.parse_math": False, "font.size": 8, "axes.titlesize": 8, "figure.dpi": 90}
COLOURS = [*matplotlib.color_sequences["tab10"], *matplotlib.color_sequences["Dark2"]]
SIDE = 32  # pixels of an image in a gallery
EXAMPLES = 8
# What the axis calls a measure, if not by its own name.
QUANTITIES = {
    "attribute-error": "error",
    "balanced-accuracy": "accuracy",
    "top-5": "accuracy",
    "probe": "accuracy",
}


def draw(grid: Grid, cells: Finished, frame: pd.DataFrame) -> bytes | None:
    """Return the experiment's plot, or None while there is nothing to show."""
    plots: dict[str, Callable[[Figure], None]] = {
        "bars": lambda figure: _comparison(figure, grid, frame, bars=True),
        "lines": lambda figure: _comparison(figure, grid, frame, bars=False),
        "examples": lambda figure: _examples(figure, grid),
        "detection": lambda figure: _detection(figure, _first_seed_with(cells, "detections")),
        "flagged": lambda figure: _flagged(figure, _first_seed_with(cells, "flagged_examples")),
        "features": lambda figure: _features(figure, _first_seed_with(cells, "features")),
        "units": lambda figure: _units(figure, _first_seed_with(cells, "noise_units")),
    }
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        figure = Figure(layout="constrained")
        plots[grid.experiment.plot](figure)
        if not figure.axes:
            return None
        content = io.BytesIO()
        figure.savefig(content, format="png")
    return content.getvalue()


def _first_seed_with(cells: Finished, name: str) -> Finished:
    by_key: dict[str, tuple[Entry, CellRecord]] = {}
    for entry, record in cells:
        if record.get(name) and entry.cell.task.seed == cells[0][0].cell.task.seed:
            by_key.setdefault(entry.cell.key, (entry, record))
    return list(by_key.values())


def _panels(figure: Figure, rows: int, columns: int, width: float, height: float) -> np.ndarray:
    if not rows * columns:
        return np.empty((rows, columns), object)
    figure.set_size_inches(columns * width, rows * height)
    return figure.subplots(rows, columns, squeeze=False)


def _comparison(figure: Figure, grid: Grid, frame: pd.DataFrame, bars: bool) -> None:
    # Balanced accuracy does not belong on an axis of errors.
    entries = [
        e for e in grid.entries if e.cell.spec.measure != "balanced-accuracy"
    ] or grid.entries
    frame = frame[frame.column.isin({entry.column for entry in entries})]
    if frame.empty:
        return
    axes = _panels(figure, 1, 1, 7.5, 3.4)[0, 0]
    headings = [h for c in grid.columns for h in dict.fromkeys(frame.heading[frame.column == c])]
    rows = [row for row in grid.rows if row in set(frame.row)]
    places, width = np.arange(len(headings)), 0.8 / len(rows)
    for number, row in enumerate(rows):
        by_heading = frame[frame.row == row].groupby("heading")["last"]
        mean, spread = by_heading.mean().reindex(headings), by_heading.std().reindex(headings)
        colour = COLOURS[grid.rows.index(row) % len(COLOURS)]
        style = {"yerr": spread.fillna(0), "label": row, "color": colour}
        if bars:
            axes.bar(places - 0.4 + (number + 0.5) * width, mean, width, **style)
        else:
            axes.errorbar(places, mean, marker="o", markersize=3, **style)
    axes.set_xticks(places, headings)
    measures = (entry.cell.spec.measure for entry in entries)
    quantities = dict.fromkeys(QUANTITIES.get(measure, measure) for measure in measures)
    axes.set_ylabel(f"{' or '.join(quantities)} at the last epoch, %")
    figure.legend(loc="outside right center", frameon=False)


def _detection(figure: Figure, cells: Finished) -> None:
    for axes, (entry, record) in zip(
        _panels(figure, 1, len(cells), 3.8, 3.6).flat, cells, strict=True
    ):
        detections = pd.DataFrame(record["detections"])
        by_class = np.array(detections.precision_by_class.tolist(), float)
        axes.plot(detections.epoch, by_class, color="0.8", linewidth=0.8)[0].set_label("each class")
        axes.plot(
            detections.epoch, detections.precision, "o-", label="flagged images that are noisy"
        )
        axes.plot(detections.epoch, detections.recall, "s--", label="noisy images that are flagged")
        axes.set(title=entry.row, xlabel="epoch", ylabel="%", ylim=(0, 100))
        axes.legend(frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.2))


def _examples(figure: Figure, grid: Grid) -> None:
    tasks = {entry.column: entry.cell.task for entry in grid.entries if not entry.cell.task.seed}
    lines: dict = {}
    for column, task in tasks.items():
        noisy = task.noise.kinds[:, 0] != "clean"
        first = task.noise.labels[:, 0] == 0
        lines.setdefault("Clean", (task, np.flatnonzero(first & ~noisy)[:EXAMPLES].tolist()))
        lines[column] = task, np.flatnonzero(first & noisy)[:EXAMPLES].tolist()
    _gallery(_panels(figure, 1, 1, 5.5, 0.55 * len(lines))[0, 0], lines, outlined=False)


def _flagged(figure: Figure, cells: Finished) -> None:
    for axes, (entry, record) in zip(
        _panels(figure, 1, len(cells), 4.6, 4).flat, cells, strict=True
    ):
        task = entry.cell.task
        examples = zip(next(iter(task.classes.values())), record["flagged_examples"], strict=False)
        _gallery(axes, {name: (task, rows) for name, rows in examples}, outlined=True)
        axes.set_title(f"{entry.row} (red: a clean image)")


def _gallery(axes: Axes, lines: dict[str, tuple[NoisyTask, list[int]]], outlined: bool) -> None:
    step, longest = SIDE + 4, max(1, *(len(rows) for _, rows in lines.values()))
    sheet = np.full((len(lines), step, longest, step, 3), 255, np.uint8)
    for line, (task, rows) in enumerate(lines.values()):
        for place, row in enumerate(rows):
            image = ImageOps.fit(decode(task.content(row, SIDE), SIDE), (SIDE, SIDE))
            wrong = outlined and task.noise.kinds[row, 0] == "clean"
            sheet[line, :, place] = np.array(ImageOps.expand(image, 2, "red" if wrong else "white"))
    axes.imshow(sheet.reshape(len(lines) * step, longest * step, 3))
    axes.set_xticks([])
    axes.set_yticks(step * (np.arange(len(lines)) + 0.5), list(lines))


def _features(figure: Figure, cells: Finished) -> None:
    views = max((len(record["features"]) for _, record in cells), default=0)
    for line, (entry, record) in zip(
        _panels(figure, len(cells), views, 2, 1.7), cells, strict=True
    ):
        for axes, view in zip(line, record["features"], strict=False):
            points, labels = np.array(view["points"]), np.array(view["labels"])
            for noisy, marker in enumerate(".x"):
                rows = np.array(view["noisy"]) == noisy
                colours = np.array(COLOURS)[(2 * labels[rows] + noisy) % len(COLOURS)]
                axes.scatter(points[rows, 0], points[rows, -1], 9, colours, marker=marker, lw=0.6)
            axes.set(title=f"epoch {view['epoch']}", xticks=[], yticks=[])
        line[0].set_ylabel(f"{entry.row}\n{entry.column}")


def _units(figure: Figure, cells: Finished) -> None:
    most = max((len(record["noise_units"]) for _, record in cells), default=0)
    for line, (entry, record) in zip(
        _panels(figure, len(cells), most, 1.5, 1.7), cells, strict=True
    ):
        for number, (axes, unit) in enumerate(zip(line, record["noise_units"], strict=False), 1):
            axes.imshow(unit, vmin=0, vmax=1, cmap="Blues")
            diagonal = np.diagonal(unit).mean()
            axes.set(title=f"Q{number}, diagonal {diagonal:.2f}", xticks=[], yticks=[])
        line[0].set_ylabel(f"{entry.column}\ntrue class")

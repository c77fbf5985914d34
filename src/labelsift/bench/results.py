"""The stored cells of a grid, as one long table."""

from collections.abc import Iterator

import pandas as pd

from labelsift.bench.folder import CellRecord, SweepFolder
from labelsift.bench.grid import Entry, Grid

EPOCHS = ("last", "picked")

Finished = list[tuple[Entry, CellRecord]]


def finished(grid: Grid, folder: SweepFolder) -> Finished:
    entries = grid.entries if grid.rows else []
    return [(entry, record) for entry in entries if (record := folder.read(entry.cell.key))]


def figures(cells: Finished) -> pd.DataFrame:
    """Return a line for each row, heading and seed. A column by attribute has several headings."""
    lines = []
    for entry, record in cells:
        last, picked = (dict(_measured(entry, record.get(epoch, {}))) for epoch in EPOCHS)
        epoch, cell = record.get("picked", {}).get("epoch"), entry.cell
        lines += [
            (
                entry.row,
                entry.column,
                name,
                cell.task.seed,
                last[name],
                picked[name],
                epoch,
                cell.key,
            )
            for name in last
        ]
    names = ["row", "column", "heading", "seed", *EPOCHS, "picked_epoch", "cell"]
    types: dict = {"last": float, "picked": float, "picked_epoch": "Int64"}
    return pd.DataFrame(lines, columns=names).astype(types)


def _measured(entry: Entry, scores: CellRecord) -> Iterator[tuple[str, float | None]]:
    measure, attributes = entry.cell.spec.measure, entry.cell.task.classes
    if measure == "attribute-error":
        accuracies = scores.get("attributes", [None] * len(attributes))
        for name, accuracy in zip(attributes, accuracies, strict=True):
            yield f"{entry.column} {name}", _error(accuracy)
    elif measure == "balanced-accuracy":
        accuracies = scores.get("balanced", [None] * len(attributes))
        for name, accuracy in zip(attributes, accuracies, strict=True):
            yield f"{entry.column} {name}", accuracy
    elif measure == "error":
        yield entry.column, _error(scores.get("accuracy"))
    else:
        yield entry.column, scores.get(measure)


def _error(accuracy: float | None) -> float | None:
    return None if accuracy is None else round(100 - accuracy, 2)

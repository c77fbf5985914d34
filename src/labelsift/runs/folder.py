"""Reading a run folder."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from labelsift.data.run_folders import RECORD, WORK
from labelsift.data.store import ImageStore
from labelsift.errors import LabelsiftError
from labelsift.runs import format_1
from labelsift.runs.record import Record
from labelsift.runs.results import Results

REPORT = "report.html"
WEIGHTS = "model.safetensors"
DECISIONS = "decisions.sqlite"
# What labelsift reads back. The CSV files are for people, who may save them again as they like.
FORMAT_1_TABLES = ("samples", "skipped", "duplicates", "curves")
TABLES = {
    name: f"tables/{name}.parquet"
    for name in (*FORMAT_1_TABLES, "test_samples", "validation_samples", "confusion")
}
ARRAYS = "tables/arrays.safetensors"
NOISE_UNITS = "tables/noise_units.safetensors"
WHOLE = f"{WORK}/whole"  # new results, complete and on their way into place
IMAGES_TRIED = 20

Content = TypeVar("Content")


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)

    def file(self, name: str) -> Path:
        """Return the newest whole version of a result, also after a crash during a swap."""
        waiting = self.path / WHOLE / name
        return waiting if os.path.isfile(waiting) else self.path / name  # noqa: PTH113

    @property
    def is_finished(self) -> bool:
        return os.path.isfile(self.file(RECORD))  # noqa: PTH113 (never raises)

    def record(self) -> Record:
        if self.is_finished:
            record = Record.read(self.file(RECORD))
            if record.format_version == 1 and any(own.too_small for own in record.figures.values()):
                return format_1.with_unjudged(record, self.read(TABLES["samples"], _read_table))
            return record
        if os.path.isdir(self.path / WORK):  # noqa: PTH112
            raise LabelsiftError(
                f"The run in {self.path} is unfinished. Run the same fit command again to go on."
            )
        raise LabelsiftError(
            f"{self.path} holds no run: it has no {RECORD}. Give the folder that fit wrote (--out)."
        )

    def results(self) -> Results:
        record = self.record()
        names = FORMAT_1_TABLES if record.format_version == 1 else list(TABLES)
        if not record.validation_images:
            names = [name for name in names if name != "validation_samples"]
        tables = {name: self.read(TABLES[name], _read_table) for name in names}
        if record.format_version == 1:
            tables["samples"] = format_1.with_new_columns(tables["samples"], record)
        units = self.read(NOISE_UNITS, safetensors.numpy.load_file)
        attributes = list(record.classes)
        by_attribute: dict[str, np.ndarray] = {attributes[int(i)]: u for i, u in units.items()}
        return Results(record, noise_units=by_attribute, **tables)

    def require_format_2(self, wanted: str) -> None:
        if self.record().format_version == 1:
            raise LabelsiftError(
                f"{self.path} was written by an earlier labelsift, and lacks {wanted}. Run the "
                "same fit command again, which keeps review decisions."
            )

    def array(self, name: str) -> np.ndarray:
        """Return one of the arrays that `api/storing.py` lists. Only that one is read."""
        self.require_format_2("the features")

        def one(file: Path) -> np.ndarray:
            with safe_open(file, "np") as arrays:
                return arrays.get_tensor(name)  # type: ignore[no-any-return]

        return self.read(ARRAYS, one)

    def read(self, name: str, reader: Callable[[Path], Content]) -> Content:
        try:
            return reader(self.file(name))
        except (OSError, ValueError, LookupError, TypeError, SafetensorError) as error:
            raise LabelsiftError(
                f"{self.path / name} is missing or damaged. Restore it, or fit again with "
                "--overwrite, which keeps review decisions."
            ) from error

    def images(self, results: Results, moved_to: Path | None = None) -> ImageStore:
        """Return the run's images, from where they were at the fit unless `moved_to` is given."""
        store = ImageStore(moved_to or self.path / results.record.images)
        paths = results.samples["path"]
        for path in paths.iloc[:: max(1, len(paths) // IMAGES_TRIED)]:
            try:
                store.read(path)
            except LabelsiftError:
                continue
            return store
        raise LabelsiftError(
            f"The images of this run, such as {paths.iloc[0]}, are not in {store.root}. "
            "Give the folder that holds them now with --images."
        )

    def test_store(self, record: Record, moved_to: Path | None = None) -> ImageStore:
        """Return the test images, which are taken to have moved along with the others."""
        place = self.path / (record.test_images or record.images)
        if moved_to:
            place = moved_to / os.path.relpath(place, self.path / record.images)
        return ImageStore(place)

    def stamp(self) -> list[tuple[int, ...]]:
        """Return something that changes whenever a fit replaces the results."""
        return [stamp_of(self.file(name)) for name in (RECORD, TABLES["samples"], WEIGHTS)]


def stamp_of(file: Path) -> tuple[int, ...]:
    try:
        status = file.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _read_table(file: Path) -> pd.DataFrame:
    with file.open("rb") as opened:  # given a name, pyarrow would take it for a URI
        return pd.read_parquet(opened)

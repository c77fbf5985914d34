"""Replacing a run's results, so that the old ones stand until the new ones are whole."""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import safetensors.numpy

from labelsift.data.spreadsheet import csv_bytes
from labelsift.errors import LabelsiftError
from labelsift.files import explaining_write_errors
from labelsift.runs import folder
from labelsift.runs.results import SAMPLE_COLUMNS, TEST_COLUMNS, Results, shown_samples

SHOWN = {
    "samples": SAMPLE_COLUMNS,
    "test_samples": TEST_COLUMNS,
    "validation_samples": TEST_COLUMNS,
}


def stage(
    run: Path,
    results: Results,
    files: dict[str, bytes],
    arrays: dict[str, np.ndarray],
    when_written: Callable[[], None],
) -> None:
    """Write the new results beside the old. Readers take them from the moment this returns."""
    staging = run / folder.WORK / "staging"
    try:
        with explaining_write_errors(run):
            shutil.rmtree(staging, ignore_errors=True)
            (staging / "tables").mkdir(parents=True)
            for name, content in chain(files.items(), _encoded(results)):
                (staging / name).write_bytes(content)
            _save(arrays, staging / folder.ARRAYS)
            shutil.copymode(staging / folder.RECORD, staging / folder.ARRAYS)  # it is made private
            for name in folder.RESULT_FILES:
                with (staging / name).open("ab") as file:
                    os.fsync(file.fileno())
            when_written()
            staging.rename(run / folder.WHOLE)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def move_into_place(run: Path) -> None:
    """Swap staged results in. It is repeatable, so the next fit completes one that crashed."""
    whole = run / folder.WHOLE
    with explaining_write_errors(run):
        (run / "tables").mkdir(exist_ok=True)
        for name in folder.RESULT_FILES:
            if (whole / name).exists():
                _swap(whole / name, run / name)
        shutil.rmtree(whole)


def refuse_open_files(run: Path) -> None:
    """Find out before the work, not after it, that a spreadsheet holds one of the tables."""
    for file in (run / name for name in folder.CSV_FILES.values()):
        if file.is_file():
            _swap(file, file)


def _encoded(results: Results) -> Iterator[tuple[str, bytes]]:
    for name, file in folder.TABLES.items():
        yield file, getattr(results, name).to_parquet(index=False)
    for name, file in folder.CSV_FILES.items():
        table = getattr(results, name)
        if name in SHOWN:
            table = shown_samples(table, results.record.target, SHOWN[name])
        yield file, csv_bytes(table)
    places = {attribute: str(place) for place, attribute in enumerate(results.record.classes)}
    units = {places[name]: matrices for name, matrices in results.noise_units.items()}
    yield folder.NOISE_UNITS, safetensors.numpy.save(_contiguous(units))
    yield folder.RECORD, results.record.to_bytes()


def _save(arrays: dict[str, np.ndarray], file: Path) -> None:
    """Write straight to the file. As bytes, the features would be in memory three times."""
    try:
        safetensors.numpy.save_file(_contiguous(arrays), file)
    except safetensors.SafetensorError as error:
        if code := re.search(r"\(os error (\d+)\)", str(error)):
            raise OSError(int(code[1]), os.strerror(int(code[1]))) from error
        raise


def _contiguous(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name: np.ascontiguousarray(array) for name, array in arrays.items()}


def _swap(new: Path, old: Path) -> None:
    try:
        new.replace(old)
    except PermissionError as error:  # Windows replaces no file that is open
        raise LabelsiftError(
            f"Cannot replace {old}: it is open in another program, such as Excel, or protected. "
            "Close it and run the same command again; nothing is lost."
        ) from error

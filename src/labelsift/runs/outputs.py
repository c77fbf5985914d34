"""Where predict, check and export may write."""

import csv
import os
from collections.abc import Callable
from pathlib import Path

from labelsift.errors import LabelsiftError
from labelsift.files import explaining_write_errors
from labelsift.runs.folder import DECISIONS, RunFolder
from labelsift.runs.writing import RESULT_FILES

HeaderTest = Callable[[list[str]], bool]


def refuse_to_replace(
    run: RunFolder, out: Path, overwrite: bool, is_our_header: HeaderTest | None = None
) -> None:
    """Raise if writing `out` would lose a file, unless it is empty or an earlier such table."""
    with explaining_write_errors(out):
        if out.resolve() in {(run.path / name).resolve() for name in (*RESULT_FILES, DECISIONS)}:
            raise LabelsiftError(f"{out} is part of the run. Give --out another name.")
        if not os.path.lexists(out):
            return
        if not out.is_file():
            raise LabelsiftError(f"{out} is not a file. Give --out the name of a new file.")
        if overwrite or not out.stat().st_size:
            return
        if not (is_our_header and _has_only_our_columns(out, is_our_header)):
            raise LabelsiftError(f"{out} exists. Give --out a new name, or add --overwrite.")


def _has_only_our_columns(file: Path, is_our_header: HeaderTest) -> bool:
    """A column that the user has added makes the table theirs, even if it has no heading."""
    try:
        with file.open(encoding="utf-8-sig", newline="") as opened:
            rows = csv.reader(opened)
            header = next(rows, [])
            return is_our_header(header) and all(len(row) == len(header) for row in rows)
    except (UnicodeDecodeError, csv.Error):
        return False

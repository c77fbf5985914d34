"""Where predict and export may write."""

import os
from pathlib import Path

from labelsift.errors import LabelsiftError
from labelsift.files import explaining_write_errors
from labelsift.runs.folder import DECISIONS, RunFolder
from labelsift.runs.writing import RESULT_FILES


def refuse_to_replace(run: RunFolder, out: Path, overwrite: bool, ours: bytes = b"") -> None:
    """Raise if writing `out` would lose a file, unless it is empty or begins with `ours`."""
    with explaining_write_errors(out):
        if out.resolve() in {(run.path / name).resolve() for name in (*RESULT_FILES, DECISIONS)}:
            raise LabelsiftError(f"{out} is part of the run. Give --out another name.")
        if not os.path.lexists(out):
            return
        if not out.is_file():
            raise LabelsiftError(f"{out} is not a file. Give --out the name of a new file.")
        with out.open("rb") as file:
            start = file.read(len(ours) or 1)
    if start not in (b"", ours) and not overwrite:
        raise LabelsiftError(f"{out} exists. Give --out a new name, or add --overwrite.")

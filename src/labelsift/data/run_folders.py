"""Recognising a run folder, so that one which lies among the images is not read as data."""

from pathlib import Path

RECORD = "run.json"
WORK = ".labelsift-work"


def is_run(folder: Path) -> bool:
    """Go by content, since a run.json may also be the annotation of a picture run.jpg."""
    try:
        if (folder / WORK).is_dir():
            return True
        if not (folder / RECORD).is_file():
            return False
        with (folder / RECORD).open("rb") as file:
            return b'"format_version"' in file.read(2**24)
    except OSError:
        return False

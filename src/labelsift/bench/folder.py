"""The --out folder of a sweep. Any number of experiments and processes may share one."""

import json
import shutil
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock

from labelsift.errors import LabelsiftError
from labelsift.files import explaining_write_errors, write_atomically

MARK = ".labelsift-bench"

CellRecord = dict[str, Any]


class SweepFolder:
    def __init__(self, path: Path) -> None:
        """Refuse a folder that holds other files. Nothing is written yet."""
        self.path, self._work = path, path / ".work"
        with explaining_write_errors(path):
            # In this order: another process may be marking the folder just now.
            if path.exists() and any(path.iterdir()) and not (path / MARK).exists():
                raise LabelsiftError(
                    f"{path} holds files that are not from `labelsift bench`. "
                    "Give --out a new or empty folder."
                )

    def claim(self) -> None:
        with explaining_write_errors(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            (self.path / MARK).touch()
            self._work.mkdir(exist_ok=True)
            (self._work / ".gitignore").write_text("*\n")

    def read(self, key: str) -> CellRecord | None:
        """Return the cell's result, or None if it has yet to run or has to run again."""
        try:
            record = json.loads(self._cell(key).read_bytes())
        except (OSError, ValueError):
            return None
        return record if isinstance(record, dict) and "last" in record else None

    def store(self, key: str, record: CellRecord) -> None:
        write_atomically(
            self._cell(key), json.dumps(record, separators=(",", ":")).encode() + b"\n"
        )
        shutil.rmtree(self.work(key), ignore_errors=True)

    def work(self, key: str) -> Path:
        """Return the folder in which an unfinished cell keeps its checkpoints."""
        return self._work / key

    def network(self, key: str) -> Path:
        return self._work / f"{key}.safetensors"

    def lock(self, key: str) -> BaseFileLock:
        return FileLock(self._work / f"{key}.lock")

    def _cell(self, key: str) -> Path:
        return self.path / "cells" / f"{key}.json"

"""Following a run that `fit` may rewrite at any time."""

import hashlib
import secrets
from dataclasses import dataclass
from pathlib import Path

from labelsift.data.store import ImageStore
from labelsift.data.unreadable import UnreadableImage
from labelsift.review.worklist import Worklist
from labelsift.runs import folder
from labelsift.runs.decisions import Decision, Decisions


@dataclass(frozen=True)
class Edition:
    """The results of one fit. Row numbers mean something only together with `name`."""

    name: str
    worklist: Worklist
    store: ImageStore

    def image(self, row: int) -> bytes:
        sample = self.worklist.samples.iloc[row]
        content = self.store.read(sample["path"])
        # A decision is kept under the digest, so other content must not stand in for it.
        if not hashlib.sha256(content).hexdigest().startswith(sample["digest"]):
            raise UnreadableImage("changed since the fit")
        return content


class Editions:
    def __init__(self, run: Path, images: Path | None) -> None:
        self.run = folder.RunFolder(run)
        self.decisions = Decisions(self.run.path / folder.DECISIONS)
        self._images = images
        self._load()

    def latest(self) -> Edition:
        """Read again whatever another process has changed. Not for two threads at once."""
        if self._run_stamp != self._stamp_of_run():
            self._load()
        elif self._decisions_stamp != _stamp(self.decisions.file):
            self._read_decisions()
        return self.loaded

    def add(self, step: list[Decision]) -> None:
        self.decisions.add(step)
        self.loaded.worklist.add_decisions(step)
        self._decisions_stamp = _stamp(self.decisions.file)

    def undo(self) -> list[Decision]:
        step = self.decisions.undo()
        self._read_decisions()
        return step

    def _read_decisions(self) -> None:
        stamp = _stamp(self.decisions.file)
        self.loaded.worklist.set_decisions(self.decisions.current())
        self._decisions_stamp = stamp

    def _load(self) -> None:
        stamp = self._stamp_of_run()  # first, so that a change during the reading is noticed
        results = self.run.results()
        store = self.run.images(results, self._images)
        self.loaded = Edition(secrets.token_urlsafe(12), Worklist(results), store)
        self._read_decisions()
        self._run_stamp = stamp

    def _stamp_of_run(self) -> list[tuple[int, ...]]:
        return [_stamp(self.run.file(name)) for name in (folder.RECORD, folder.TABLES["samples"])]


def _stamp(file: Path) -> tuple[int, ...]:
    try:
        status = file.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns

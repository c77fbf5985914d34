"""Following a run that `fit` may rewrite at any time."""

import secrets
from dataclasses import dataclass
from pathlib import Path

from labelsift.data.store import ImageStore
from labelsift.data.unreadable import UnreadableImage
from labelsift.models.embedding import digest_of
from labelsift.review.ranking import Ranking
from labelsift.review.tag_worklist import TagWorklist
from labelsift.review.worklist import Worklist
from labelsift.runs import folder
from labelsift.runs.decisions import Decision
from labelsift.runs.reviewed import ReviewedRun


@dataclass(frozen=True)
class Edition:
    """The results of one fit. Row numbers mean something only together with `name`."""

    name: str
    worklist: Worklist
    ranking: Ranking
    stores: dict[str, ImageStore]  # by split

    def image(self, row: int) -> bytes:
        sample = self.worklist.samples.iloc[row]
        content = self.stores[sample["split"]].read(sample["path"])
        # A decision is kept under the digest, so other content must not stand in for it.
        if digest_of(content) != sample["digest"]:
            raise UnreadableImage("changed since the fit")
        return content


class Editions:
    def __init__(self, run: Path, images: Path | None) -> None:
        self.run = folder.RunFolder(run)
        self.decisions = self.run.decisions()
        self._images, self.version = images, 0
        self._load()

    def latest(self) -> Edition:
        """Read again whatever another process has changed. Not for two threads at once."""
        if self._run_stamp != self.run.stamp():
            self._load()
        elif self._decisions_stamp != folder.stamp_of(self.decisions.file):
            self._read_decisions(self.loaded.worklist)
        return self.loaded

    def add(self, step: list[Decision], tab: str = "") -> list[Decision]:
        self.decisions.add(self.loaded.worklist.anchored(step, self.loaded.stores), tab)
        return self._changed(step)

    def undo(self, tab: str, inherited: int) -> list[Decision]:
        return self._changed(self.decisions.undo(tab, inherited))

    def redo(self, tab: str) -> list[Decision]:
        return self._changed(self.decisions.redo(tab))

    def _changed(self, step: list[Decision]) -> list[Decision]:
        self._read_decisions(self.loaded.worklist)
        return step

    def _read_decisions(self, worklist: Worklist) -> None:
        stamp = folder.stamp_of(self.decisions.file)
        worklist.set_decisions(self.decisions.log())
        self._decisions_stamp, self.version = stamp, self.version + 1

    def _load(self) -> None:
        stamp = self.run.stamp()  # first, so that a change during the reading is noticed
        reviewed = ReviewedRun(self.run)
        stores = self.run.stores(reviewed.stored, self._images)
        worklist = (TagWorklist if reviewed.stored.record.tags else Worklist)(reviewed)
        self._read_decisions(worklist)
        ranking = Ranking(reviewed, worklist)
        self.loaded = Edition(secrets.token_urlsafe(12), worklist, ranking, stores)
        self._run_stamp = stamp

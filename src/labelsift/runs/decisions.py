"""What a person has decided about images, in one SQLite file."""

import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from labelsift.errors import LabelsiftError
from labelsift.runs.version import FORMAT_VERSION

SECONDS_TO_WAIT_FOR_LOCK = 10

# A log: of the steps that are not undone, a file's last one holds. A new column needs a default,
# which the rows of an earlier format get.
SCHEMA = """
CREATE TABLE decisions (
    step INTEGER NOT NULL,
    attribute TEXT NOT NULL,
    digest TEXT NOT NULL,
    path TEXT NOT NULL,
    true_class TEXT, -- NULL: out of set
    decided_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
    split TEXT NOT NULL DEFAULT '',
    label TEXT NOT NULL DEFAULT '',
    cleared INTEGER NOT NULL DEFAULT 0,
    tab TEXT NOT NULL DEFAULT '', -- the page that may undo the step
    undone INTEGER NOT NULL DEFAULT 0, -- the highest is redone first
    pixels TEXT NOT NULL DEFAULT '',
    resaved_as TEXT NOT NULL DEFAULT '',
    label_examples TEXT NOT NULL DEFAULT '',
    class_examples TEXT NOT NULL DEFAULT ''
)
"""
NEXT_UNDONE = "(SELECT max(undone) + 1 FROM decisions)"
CLASS_EDIT = "class"  # in place of a split


class Decision(NamedTuple):
    """One stored act: it gives an image its true class, or withdraws the one given before.

    With the split CLASS_EDIT it is about a whole class: `label` becomes `true_class`, and `digest`
    is a unique name for the edit.
    """

    attribute: str
    digest: str  # of the file's bytes
    path: str
    true_class: str | None  # None: out of set
    split: str = ""  # "" means every training file with this content, in place of a single file
    label: str = ""  # the given label at the time
    cleared: bool = False  # it withdraws the earlier decision, and makes no new one
    # The rest is filled by `runs.anchors`. Lists of digests are joined by spaces.
    pixels: str = ""  # a digest of the decoded image
    resaved_as: str = ""  # digests of later versions of the file that have the same pixels
    label_examples: str = ""  # digests of typical files of the class `label`
    class_examples: str = ""  # and of the class `true_class`

    @property
    def digests(self) -> list[str]:
        return [self.digest, *self.resaved_as.split()]


COLUMNS = ", ".join(Decision._fields)
VALUES = ", ".join("?" * len(Decision._fields))


def sqlite_uri(file: PurePath) -> str:
    """SQLite refuses a host in a URI, so a Windows share goes into the path: file:////host/."""
    uri = file.as_uri()
    return uri if uri.startswith("file:///") else uri.replace("file://", "file:////", 1)


class Decisions:
    """Holds no connection between calls, so the file is always whole and free to be copied."""

    def __init__(self, file: Path) -> None:
        self.file = Path(file).absolute()

    def log(self) -> list[Decision]:
        """Return the decisions that are not undone, oldest first.

        Class edits that are undone are listed as `cleared`: they explain why a label has changed.
        """
        columns = COLUMNS.replace("cleared", "cleared OR undone")
        rows = self._read(
            f"SELECT {columns} FROM decisions WHERE NOT undone OR split = '{CLASS_EDIT}' "
            "ORDER BY step, rowid"
        )
        return [Decision(*row) for row in rows]

    def last_step(self) -> int:
        rows = self._read("SELECT ifnull(max(step), 0) FROM decisions")
        return int(rows[0][0]) if rows else 0

    def add(self, step: Iterable[Decision], tab: str = "") -> None:
        """Record decisions as one step, which is on disk when this returns."""
        with self._writing() as database:
            (last,) = database.execute("SELECT ifnull(max(step), 0) FROM decisions").fetchone()
            # What the tab has undone can no longer be redone.
            forgotten = "undone AND tab = ?"
            database.execute(
                f"DELETE FROM decisions WHERE {forgotten} AND split != ?", [tab, CLASS_EDIT]
            )
            database.execute(f"UPDATE decisions SET tab = '' WHERE {forgotten}", [tab])
            database.executemany(
                f"INSERT INTO decisions (step, tab, {COLUMNS}) VALUES (?, ?, {VALUES})",
                ((last + 1, tab, *decision) for decision in step),
            )

    def amend(self, change: Callable[[list[Decision]], list[Decision]]) -> None:
        """Replace each stored decision by what `change` makes of it, if that differs."""
        rows = self._read(f"SELECT rowid, {COLUMNS} FROM decisions")
        before = [Decision(*row[1:]) for row in rows]
        changed = [
            (*new, row[0], *old)
            for row, old, new in zip(rows, before, change(before), strict=True)
            if new != old
        ]
        if changed:
            with self._writing() as database:  # another process may have replaced a row meanwhile
                database.executemany(
                    f"UPDATE decisions SET ({COLUMNS}) = ({VALUES}) "
                    f"WHERE rowid = ? AND ({COLUMNS}) IS ({VALUES})",
                    changed,
                )

    def undo(self, tab: str = "", inherited: int = 0) -> list[Decision]:
        """Take back the latest step, and return what it held.

        A `tab` takes back only its own steps, and those up to the number `inherited`.
        """
        step = (
            "SELECT max(step) FROM decisions WHERE NOT undone AND (?1 IN ('', tab) OR step <= ?2)"
        )
        return self._mark(step, (tab, inherited), NEXT_UNDONE, tab)

    def undo_class_edit(self) -> list[Decision]:
        """Take back the latest class edit, whatever has been decided since."""
        step = "SELECT max(step) FROM decisions WHERE NOT undone AND split = ?"
        return self._mark(step, (CLASS_EDIT,), NEXT_UNDONE, "")

    def redo(self, tab: str) -> list[Decision]:
        """Bring back the step that `tab` took back last."""
        step = "SELECT step FROM decisions WHERE undone AND tab = ? ORDER BY undone DESC LIMIT 1"
        return self._mark(step, (tab,), "0", tab)

    def _mark(self, query: str, values: tuple, undone: str, tab: str) -> list[Decision]:
        if not os.path.lexists(self.file):
            return []
        with self._writing() as database:
            (step,) = database.execute(query, values).fetchone() or (None,)
            (mark,) = database.execute(f"SELECT {undone}").fetchone()
            change = "UPDATE decisions SET undone = ?, tab = ? WHERE step = ?"
            database.execute(change, (mark, tab, step))
            held = database.execute(f"SELECT {COLUMNS} FROM decisions WHERE step = ?", [step])
            return [Decision(*row) for row in held]

    def _read(self, query: str) -> list[Any]:
        if not os.path.lexists(self.file):
            return []
        # "rw" never creates and reads a write-protected file too; "ro" fails after a crash.
        with self._transaction("rw") as database:
            database.execute("BEGIN")
            if self._version(database) == FORMAT_VERSION:
                return database.execute(query).fetchall()
            with closing(sqlite3.connect(":memory:")) as copy:  # reading never changes the file
                database.backup(copy)
                _give_current_schema(copy)
                return copy.execute(query).fetchall()

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        """Begin a change. A file of an earlier format is upgraded within the same transaction."""
        with self._transaction("rwc") as database:
            database.execute("BEGIN IMMEDIATE")
            if self._version(database) < FORMAT_VERSION:
                _give_current_schema(database)
            yield database

    @contextmanager
    def _transaction(self, mode: str) -> Iterator[sqlite3.Connection]:
        address = f"{sqlite_uri(self.file)}?mode={mode}"
        try:
            database = sqlite3.connect(
                address, SECONDS_TO_WAIT_FOR_LOCK, isolation_level=None, uri=True
            )
            with closing(database), database:
                database.execute("PRAGMA synchronous = EXTRA")  # FULL can lose the last commit
                yield database
        except sqlite3.DatabaseError as error:
            raise self._explained(error) from error

    def _version(self, database: sqlite3.Connection) -> int:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise LabelsiftError(
                f"{self.file} holds decisions of format version {version}, and this labelsift "
                f"reads versions up to {FORMAT_VERSION}. Upgrade labelsift."
            )
        if version < 1 and database.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise sqlite3.DatabaseError("it holds other tables")
        return int(version)

    def _explained(self, error: sqlite3.DatabaseError) -> LabelsiftError:
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
                cure = "Free some space on its disk and try again"
            case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_PERM:
                cure = "Make it and its folder writable, or copy the run to a place that is"
            case sqlite3.SQLITE_BUSY:
                cure = "Close the other program that has it open and try again"
            case _:
                cure = (
                    "It is damaged or was not written by labelsift. Restore it, or move it away "
                    "to start without decisions"
                )
        return LabelsiftError(f"Cannot use the review decisions in {self.file}: {error}. {cure}.")


def _give_current_schema(database: sqlite3.Connection) -> None:
    """Create the table, and copy in the rows of an earlier format, which has fewer columns."""
    earlier = ", ".join(row[1] for row in database.execute("PRAGMA table_info(decisions)"))
    if earlier:
        database.execute("ALTER TABLE decisions RENAME TO earlier")
    database.execute(SCHEMA)
    database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    if earlier:
        database.execute(f"INSERT INTO decisions ({earlier}) SELECT {earlier} FROM earlier")
        database.execute("DROP TABLE earlier")

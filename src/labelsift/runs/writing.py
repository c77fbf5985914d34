"""Writing a run: one writer at a time, and the old results stand until the new ones are whole."""

import json
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import filelock
import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from labelsift.config import Settings
from labelsift.config.loading import EDITION, as_json, differences
from labelsift.data.spreadsheet import csv_bytes
from labelsift.data.wording import some
from labelsift.errors import LabelsiftError
from labelsift.files import explaining_write_errors, write_atomically
from labelsift.progress import say
from labelsift.runs import folder
from labelsift.runs.anchors import refresh_anchors
from labelsift.runs.decisions import Decision
from labelsift.runs.folder import RunFolder
from labelsift.runs.record import DamagedRecord, Record, refuse_newer
from labelsift.runs.results import SAMPLE_COLUMNS, TEST_COLUMNS, Results, public_columns
from labelsift.runs.version import FORMAT_VERSION

CLUTTER = {".DS_Store", "Thumbs.db", "desktop.ini"}
RESULT_FILES = (
    *folder.TABLES.values(),
    *folder.CSV_FILES.values(),
    folder.NOISE_UNITS,
    folder.ARRAYS,
    folder.CLASS_EDITS,
    folder.WEIGHTS,
    folder.REPORT,
    folder.RECORD,  # last: it is what makes a run finished
)
SHOWN = {
    "samples": SAMPLE_COLUMNS,
    "test_samples": TEST_COLUMNS,
    "validation_samples": TEST_COLUMNS,
}
COPIED_IMAGES = re.compile(r"copied-images-[0-9a-f]{32}")
OVERWRITE = "Use another --out, or add --overwrite, which keeps review decisions."


class RunWriter:
    def __init__(self, path: Path, settings: Settings, overwrite: bool) -> None:
        self.run, self.settings, self.overwrite = RunFolder(path), settings, overwrite
        self._work = self.run.path / folder.WORK
        self._progress = self._work / "progress"
        self._state = self._progress / "state.json"
        self._begun = False
        self.class_edits: list[Decision] = []  # those that this fit applies to its labels

    @property
    def checkpoint(self) -> Path:
        return self._progress / "checkpoint.safetensors"

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Refuse a folder that is not ours to write, or hold it against other runs."""
        path, lock = self.run.path, filelock.FileLock(self._work / "lock")
        with explaining_write_errors(path):
            self._refuse_foreign()
            created = not path.exists()
            self._work.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire(blocking=False)
            except filelock.Timeout:
                raise LabelsiftError(
                    f"Another fit is writing to {path}. Wait for it to end, or use another --out."
                ) from None
        try:
            self._move_into_place()
            self._refuse_other_settings()
            self._refuse_open_files()
            refresh_anchors(self.run)
            yield
        except LabelsiftError:
            if (
                self._begun and not self._checkpoints()
            ):  # nothing to resume: next time, start afresh
                self.discard_progress()
            if created and list(path.iterdir()) == [self._work] and not self._progress.exists():
                shutil.rmtree(path, ignore_errors=True)
            raise
        finally:
            lock.release()

    def note_input(self, fingerprint: dict[str, str]) -> None:
        """Go on with unfinished work if its input was this, as far as both are known."""
        settings, edition, earlier = self._unfinished()
        if edition != EDITION:  # it cannot be resumed, and its input was described otherwise
            earlier = {}
        changed = [
            part for part, digest in fingerprint.items() if earlier.get(part, digest) != digest
        ]
        if changed and not self.overwrite:
            raise LabelsiftError(
                f"{self.run.path} holds an unfinished run on other data: the "
                f"{' and the '.join(changed)} have changed. {OVERWRITE}"
            )
        stale = settings is None or changed or differences(settings, edition, self.settings)
        if not stale and edition != EDITION and self._checkpoints():
            say("Training starts again, because an earlier release began the unfinished run.")
            stale = True
        if stale or (self.overwrite and not all(map(_opens, self._checkpoints()))):
            earlier = {}
            shutil.rmtree(self._progress, ignore_errors=True)
        self._begun = True
        state = {
            "format_version": FORMAT_VERSION,
            "edition": EDITION,
            "settings": as_json(self.settings),
            "fingerprint": earlier | fingerprint,
        }
        write_atomically(self._state, json.dumps(state).encode())

    def is_current(self, fingerprint: dict[str, str]) -> bool:
        """Return whether the finished run is what fitting again would give."""
        return (
            not self.overwrite
            and all(self.run.file(name).is_file() for name in RESULT_FILES)
            and (record := self.run.record()).format_version == FORMAT_VERSION
            and record.edition == EDITION
            and self._is_whole()
            and self.run.fitted_class_edits() == self.class_edits
            and record.fingerprint == fingerprint
            and not differences(record.settings, record.edition, self.settings)
        )

    def _is_whole(self) -> bool:
        try:
            self.run.results()
        except LabelsiftError:
            return False
        return all(_opens(self.run.file(name)) for name in (folder.WEIGHTS, folder.ARRAYS))

    def keep(self, record: Record) -> None:
        """Let the finished run stand; `record` may name a new place for its images."""
        if record != self.run.record():
            write_atomically(self.run.path / folder.RECORD, record.to_bytes())
        self.discard_progress()

    def folder_for_copies(self) -> Path:
        """Return a place for images that have no files of their own, apart from the last run's."""
        return self.run.path / f"copied-images-{uuid.uuid4().hex}"

    def place_of(self, images: Path) -> str:
        """Return the folder's name for a record, which is relative if it lies in the run."""
        place, run = images.resolve(), self.run.path.resolve()
        return place.relative_to(run).as_posix() if place.is_relative_to(run) else str(place)

    def finish(
        self, results: Results, weights: bytes, report: bytes, arrays: dict[str, np.ndarray]
    ) -> None:
        staging = self._work / "staging"
        try:
            with explaining_write_errors(self.run.path):
                shutil.rmtree(staging, ignore_errors=True)
                (staging / "tables").mkdir(parents=True)
                packed = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
                files = {
                    folder.WEIGHTS: weights,
                    folder.REPORT: report,
                    folder.ARRAYS: safetensors.numpy.save(packed),
                    folder.CLASS_EDITS: json.dumps(self.class_edits).encode(),
                }
                for name, content in chain(files.items(), _encoded(results)):
                    with (staging / name).open("wb") as file:
                        file.write(content)
                        file.flush()
                        os.fsync(file.fileno())
                staging.rename(self.run.path / folder.WHOLE)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        self._move_into_place()

    def _move_into_place(self) -> None:
        """Swap the results in. It is repeatable, so the next run completes one that crashed."""
        whole = self.run.path / folder.WHOLE
        if not whole.is_dir():
            return
        with explaining_write_errors(self.run.path):
            self.discard_progress()
            (self.run.path / "tables").mkdir(exist_ok=True)
            for name in RESULT_FILES:
                if (whole / name).exists():
                    _swap(whole / name, self.run.path / name)
            shutil.rmtree(whole)

    def discard_progress(self) -> None:
        shutil.rmtree(self._progress, ignore_errors=True)
        record = self._finished()
        places = [record.images, record.test_images, record.validation_images] if record else []
        in_use = [part for place in filter(None, places) for part in Path(place).parts[:1]]
        for entry in self.run.path.iterdir():
            if COPIED_IMAGES.fullmatch(entry.name) and entry.name not in in_use:
                shutil.rmtree(entry, ignore_errors=True)

    def _finished(self) -> Record | None:
        try:
            return self.run.record() if self.run.is_finished else None
        except DamagedRecord:
            if self.overwrite and (self.run.path / folder.TABLES["samples"]).is_file():
                return None
            raise

    def _refuse_foreign(self) -> None:
        path = self.run.path
        if self.run.is_finished:
            self._finished()
        elif path.is_dir():
            names = sorted({entry.name for entry in path.iterdir()} - CLUTTER)
            if names and folder.WORK not in names:
                raise LabelsiftError(
                    f"{path} holds something that is not a labelsift run ({some(names, 3)}), and "
                    "nothing in it will be overwritten. Give --out a new or empty folder."
                )
        elif os.path.lexists(path):
            raise LabelsiftError(f"{path} is not a folder. Give --out a new or empty folder.")

    def _refuse_open_files(self) -> None:
        """Find out before the work, not after it, that a spreadsheet holds one of the tables."""
        for file in (self.run.path / name for name in folder.CSV_FILES.values()):
            if file.is_file():
                _swap(file, file)

    def _refuse_other_settings(self) -> None:
        settings, edition, _ = self._unfinished()
        kind = "an unfinished run"
        if settings is None and (record := self._finished()):
            settings, edition, kind = record.settings, record.edition, "a run"
        changed = differences(settings, edition, self.settings) if settings else []
        if changed and not self.overwrite:
            raise LabelsiftError(
                f"{self.run.path} holds {kind} with other settings: {'; '.join(changed)}. "
                f"{OVERWRITE}"
            )

    def _unfinished(self) -> tuple[dict | None, int, dict[str, str]]:
        """Return the settings, edition and input of work that was cut off, if any is to lose."""
        if self.run.is_finished and not self._checkpoints():
            return None, EDITION, {}
        try:
            state = json.loads(self._state.read_bytes())
            refuse_newer(state["format_version"], self.run.path)
            return state["settings"], state.get("edition", 1), state["fingerprint"]
        except (OSError, ValueError, LookupError, TypeError):
            return None, EDITION, {}

    def _checkpoints(self) -> list[Path]:
        return list(self._progress.glob("*.safetensors"))


def _encoded(results: Results) -> Iterator[tuple[str, bytes]]:
    for name, file in folder.TABLES.items():
        yield file, getattr(results, name).to_parquet(index=False)
    for name, file in folder.CSV_FILES.items():
        table = getattr(results, name)
        yield file, csv_bytes(public_columns(table, SHOWN[name]) if name in SHOWN else table)
    places = {attribute: str(place) for place, attribute in enumerate(results.record.classes)}
    units = {places[name]: np.ascontiguousarray(u) for name, u in results.noise_units.items()}
    yield folder.NOISE_UNITS, safetensors.numpy.save(units)
    yield folder.RECORD, results.record.to_bytes()


def _swap(new: Path, old: Path) -> None:
    try:
        new.replace(old)
    except PermissionError as error:  # Windows replaces no file that is open
        raise LabelsiftError(
            f"Cannot replace {old}: it is open in another program, such as Excel, or protected. "
            "Close it and run the same command again; nothing is lost."
        ) from error


def _opens(file: Path) -> bool:
    try:
        with safe_open(file, "np"):
            return True
    except (OSError, SafetensorError):
        return False

"""Cleaned data as a label table or as class folders."""

import os
import re
import shutil
import uuid
from collections import Counter
from pathlib import Path, PurePosixPath

from labelsift.api.cleaning import Cleaned
from labelsift.api.outputs import refuse_to_replace
from labelsift.data import ImageStore, UnreadableImage
from labelsift.data.classes import folded
from labelsift.data.spreadsheet import csv_bytes
from labelsift.data.wording import count, some
from labelsift.errors import LabelsiftError
from labelsift.files import explaining_write_errors, write_atomically
from labelsift.progress import say, track
from labelsift.runs.folder import RunFolder

LONGEST_NAME = 200  # bytes; file systems allow 255
# What Windows forbids, and a leading dot, which would hide the file from the next fit.
UNSAFE = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^\.|[. ]$')
DEVICE = re.compile(r"(con|prn|aux|nul|com[1-9]|lpt[1-9])(?=\.|$)", re.IGNORECASE)


def write_table(run: RunFolder, cleaned: Cleaned, out: Path, overwrite: bool) -> None:
    refuse_to_replace(run, out, overwrite)
    table = cleaned.labels.copy()
    group_column = cleaned.results.record.settings.get("group_column")
    if group_column and group_column not in table:
        samples = cleaned.results.samples.drop_duplicates("path")
        table[group_column] = samples.set_index("path")["group"]
    table = table.rename_axis("file_name" if "path" in table else "path")
    write_atomically(out, csv_bytes(table.reset_index()))
    say(f"Wrote {count(len(table), 'row')} to {out}.")


def write_folder(
    run: RunFolder, cleaned: Cleaned, out: Path, link: bool, moved_to: Path | None
) -> None:
    if len(attributes := list(cleaned.labels.columns)) > 1:
        raise LabelsiftError(
            f"Class folders hold one attribute. Choose among {some(attributes)} with --attribute, "
            "or use --format csv."
        )
    labels = cleaned.labels[attributes[0]]
    labels = labels[labels != ""]
    store, target = run.images(cleaned.results, moved_to), out.resolve()
    _refuse_folder(target, store.root.resolve(), run.path.resolve())
    top = _Names()
    folders = {label: (top.take(label), _Names()) for label in sorted(set(labels))}
    if renamed := [f"{label} → {name}" for label, (name, _) in folders.items() if name != label]:
        say(f"Renamed, to be safe as folder names: {some(renamed)}.")
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with explaining_write_errors(out), track("Exporting", len(labels)) as advance:
            partial.mkdir(parents=True)
            for name, _ in folders.values():
                (partial / name).mkdir()
            for path, label in labels.items():
                (name, names), source = folders[label], PurePosixPath(str(path))
                file = partial / name / names.take(source.stem, source.suffix)
                _place(store, str(path), file, link)
                advance(1)
            if target.exists():
                target.rmdir()
            partial.rename(target)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    say(f"Wrote {count(len(labels), 'image')} in {count(len(folders), 'class')} to {out}.")


def _refuse_folder(out: Path, images: Path, run: Path) -> None:
    with explaining_write_errors(out):
        if os.path.lexists(out) and not (out.is_dir() and next(out.iterdir(), None) is None):
            raise LabelsiftError(f"{out} exists and is not an empty folder. Give --out a new one.")
    if out.is_relative_to(images) and not out.is_relative_to(run):
        raise LabelsiftError(
            f"{out} lies among the images in {images}, where the next fit would read it as data. "
            "Give --out a folder elsewhere."
        )


def _place(store: ImageStore, path: str, file: Path, link: bool) -> None:
    if link and (original := store.file(path)):
        file.symlink_to(original.resolve())
        return
    try:
        file.write_bytes(store.read(path))
    except UnreadableImage as error:
        raise LabelsiftError(
            f"{path} can no longer be read ({error}). Put it back, or fit again without it."
        ) from error


class _Names:
    """Names in one folder that are safe and distinct on every common file system."""

    def __init__(self) -> None:
        self._uses: Counter[str] = Counter()

    def take(self, stem: str, suffix: str = "") -> str:
        stem = UNSAFE.sub("_", stem.encode()[:LONGEST_NAME].decode(errors="ignore"))
        stem = f"_{stem}" if DEVICE.match(stem) else stem
        suffix = suffix and "." + UNSAFE.sub("_", suffix[1:10])
        name = wanted = stem + suffix
        while self._uses[folded(name)]:
            self._uses[folded(wanted)] += 1
            name = f"{stem}-{self._uses[folded(wanted)]}{suffix}"
        self._uses[folded(name)] = 1
        return name

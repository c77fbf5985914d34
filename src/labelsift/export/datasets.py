"""Cleaned data as a label table or as class folders."""

import os
import re
from collections import Counter
from contextlib import AbstractContextManager
from pathlib import Path, PurePosixPath

from labelsift.data import UnreadableImage
from labelsift.data.classes import folded
from labelsift.data.spreadsheet import csv_bytes
from labelsift.data.wording import count, some
from labelsift.errors import LabelsiftError
from labelsift.export.cleaning import Cleaned
from labelsift.files import explaining_write_errors, new_folder, write_atomically
from labelsift.progress import say, track
from labelsift.runs.folder import RunFolder
from labelsift.runs.outputs import refuse_to_replace

LONGEST_NAME = 200  # bytes; file systems allow 255
# What Windows forbids, and a leading dot, which would hide the file from the next fit.
UNSAFE = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^\.|[. ]$')
DEVICE = re.compile(r"(con|prn|aux|nul|com[1-9]|lpt[1-9])(?=\.|$)", re.IGNORECASE)


def write_tables(
    run: RunFolder, splits: list[Cleaned], group_column: str | None, out: Path, overwrite: bool
) -> None:
    """The test split gets a file of its own: `fit` would train on every row of a joint one."""
    files = {"train": out, "test": out.with_name(f"{out.stem}-test{out.suffix}")}
    for cleaned in splits:
        refuse_to_replace(run, files[cleaned.split], overwrite)
    for cleaned in splits:
        table, samples = cleaned.labels.copy(), cleaned.samples
        if group_column and group_column not in table and "group" in samples:
            table[group_column] = samples["group"][~samples.index.duplicated()]
        table = table.rename_axis("file_name" if "path" in table else "path")
        write_atomically(files[cleaned.split], csv_bytes(table.reset_index()))
        say(f"Wrote {count(len(table), 'row')} to {files[cleaned.split]}.")


def write_folder(run: RunFolder, splits: list[Cleaned], out: Path, link: bool) -> None:
    if len(attributes := list(splits[0].labels.columns)) > 1:
        raise LabelsiftError(
            f"Class folders hold one attribute. Choose among {some(attributes)} with --attribute, "
            "or use --format csv."
        )
    columns = [cleaned.labels[attributes[0]].loc[lambda own: own != ""] for cleaned in splits]
    top, total = SafeNames(), sum(map(len, columns))
    folders = {label: top.take(label) for label in sorted(set().union(*columns))}
    if renamed := [f"{label} → {name}" for label, name in folders.items() if name != label]:
        say(f"Renamed, to be safe as folder names: {some(renamed)}.")
    with export_folder(run, splits, out) as partial, track("Exporting", total) as advance:
        for cleaned, labels in zip(splits, columns, strict=True):
            root = partial / cleaned.split if len(splits) > 1 else partial
            names = {label: SafeNames() for label in set(labels)}
            for label in names:
                (root / folders[label]).mkdir(parents=True)
            for path, label in labels.items():
                file = root / folders[label] / names[label].take_file(str(path))
                place_image(cleaned, str(path), file, link)
                advance(1)
    say(f"Wrote {count(total, 'image')} in {count(len(folders), 'class')} to {out}.")


def export_folder(run: RunFolder, splits: list[Cleaned], out: Path) -> AbstractContextManager[Path]:
    for store in filter(None, (cleaned.store for cleaned in splits)):
        _refuse_folder(out.resolve(), store.root.resolve(), run.path.resolve())
    return new_folder(out.resolve())


def _refuse_folder(out: Path, images: Path, run: Path) -> None:
    with explaining_write_errors(out):
        if os.path.lexists(out) and not (out.is_dir() and next(out.iterdir(), None) is None):
            raise LabelsiftError(f"{out} exists and is not an empty folder. Give --out a new one.")
    if out.is_relative_to(images) and not out.is_relative_to(run):
        raise LabelsiftError(
            f"{out} lies among the images in {images}, where the next fit would read it as data. "
            "Give --out a folder elsewhere."
        )


def place_image(cleaned: Cleaned, path: str, file: Path, link: bool) -> None:
    store = cleaned.store
    assert store
    if link and (original := store.file(path)):
        file.symlink_to(original.resolve())
        return
    try:
        file.write_bytes(store.read(path))
    except UnreadableImage as error:
        raise LabelsiftError(
            f"{path} can no longer be read ({error}). Put it back, or fit again without it."
        ) from error


class SafeNames:
    """Names in one folder that are safe and distinct on every common file system."""

    def __init__(self) -> None:
        self._uses: Counter[str] = Counter()

    def take_file(self, path: str) -> str:
        return self.take(PurePosixPath(path).stem, PurePosixPath(path).suffix)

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

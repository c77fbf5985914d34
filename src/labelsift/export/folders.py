"""Cleaned data as class folders."""

import os
from collections import defaultdict
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

import pandas as pd

from labelsift.data import ImageStore, UnreadableImage
from labelsift.data.classes import folded
from labelsift.data.spreadsheet import csv_bytes
from labelsift.data.wording import count, some
from labelsift.errors import LabelsiftError
from labelsift.export.changes import changes_table
from labelsift.export.cleaning import Cleaned
from labelsift.export.labels import leaving_out
from labelsift.export.names import SafeNames, class_folders
from labelsift.export.options import ExportOptions
from labelsift.export.summary import announce
from labelsift.files import explaining_write_errors, new_folder
from labelsift.progress import say, track

CHANGES = "changes.csv"
METADATA = "metadata.csv"  # as Hugging Face's imagefolder has it, and as `fit` reads it


def write_folder(cleaned: Cleaned, out: Path, options: ExportOptions) -> None:
    if len(cleaned.classes) > 1:
        raise LabelsiftError(
            f"Class folders hold one attribute. Choose among {some(cleaned.classes)} with "
            "--attribute, or use --format csv."
        )
    unlabelled = cleaned.samples["new_label"] == ""
    cleaned = replace(cleaned, samples=leaving_out(cleaned.samples, unlabelled, "no label"))
    samples, changes = cleaned.samples.dropna(subset="new_label"), changes_table(cleaned)
    folders = class_folders(set(samples["new_label"]), taken=[CHANGES, METADATA])
    renamed = [f"{label} → {name}" for label, name in folders.items() if name != label]
    in_parts = options.with_test or options.shares is not None
    with export_folder(cleaned, out) as top:
        announce(cleaned)
        with track("Exporting", len(samples)) as advance:
            for part, rows in samples.groupby("part"):
                root, listed = top / str(part) if in_parts else top, {}
                names = defaultdict[str, SafeNames](SafeNames)
                for split, path, label in rows[["split", "path", "new_label"]].to_numpy():
                    name = f"{folders[label]}/{names[label].take_file(path)}"
                    place_image(cleaned.stores[split], path, root / name, options.link)
                    listed[name] = label
                    advance(1)
                if renamed:
                    table = pd.DataFrame(listed.items(), columns=["file_name", "label"])
                    (root / METADATA).write_bytes(csv_bytes(table, path_column="file_name"))
        (top / CHANGES).write_bytes(csv_bytes(changes))
    say(f"Wrote {count(len(samples), 'image')} in {count(len(folders), 'class')} to {out}.")
    say(f"Listed {count(len(changes), 'change')} in {out / CHANGES}.")
    if renamed:
        say(f"Renamed, to be safe as folder names: {some(renamed)}. {METADATA} has the labels.")
    if len(set(map(folded, folders))) < len(folders):
        say("Some classes differ only in case. Give --keep-case when you fit this folder.")


def export_folder(cleaned: Cleaned, out: Path) -> AbstractContextManager[Path]:
    out, run = out.resolve(), cleaned.reviewed.run.path.resolve()
    with explaining_write_errors(out):
        if os.path.lexists(out) and not (out.is_dir() and next(out.iterdir(), None) is None):
            raise LabelsiftError(f"{out} exists and is not an empty folder. Give --out a new one.")
    for images in (store.root.resolve() for store in cleaned.stores.values()):
        if out.is_relative_to(images) and not out.is_relative_to(run):
            raise LabelsiftError(
                f"{out} lies among the images in {images}, where the next fit would read it as "
                "data. Give --out a folder elsewhere."
            )
    return new_folder(out)


def place_image(store: ImageStore, path: str, file: Path, link: bool) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    if link and (original := store.file(path)):
        file.symlink_to(original.resolve())
        return
    try:
        file.write_bytes(store.read(path))
    except UnreadableImage as error:
        raise LabelsiftError(
            f"{path} can no longer be read ({error}). Put it back, or fit again without it."
        ) from error

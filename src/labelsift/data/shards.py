"""Data sets kept as Parquet or WebDataset files with the images inside."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from labelsift.data import kinds
from labelsift.data.layouts import with_masks_skipped
from labelsift.data.masks import mask_files
from labelsift.data.options import ReadOptions
from labelsift.data.rows import Rows
from labelsift.data.store import ImageStore
from labelsift.data.tables.labels import labelled_rows
from labelsift.data.tables.parquet import embedded_paths, parquet_table
from labelsift.data.tables.table import records_table
from labelsift.data.webdataset import SHARD_NAME, SIDECARS, extra_images, members, sidecar_records
from labelsift.data.wording import some
from labelsift.errors import LabelsiftError

Shards = dict[str, list[str]]  # the paths of the images in each file

_NUMBERING = re.compile(r"([-_][0-9]+-of-[0-9]+.*|[-_][0-9]+)?\.(parquet|tar)$", re.IGNORECASE)


def find_shards(store: ImageStore, tables: Iterable[str]) -> Shards:
    finders = {".parquet": embedded_paths, ".tar": _images_in_tar}
    files = ((path, finders.get(kinds.suffix(path))) for path in tables)
    return {p: images for p, find in files if find and (images := find(store.locate(p), p))}


def _images_in_tar(file: Path, path: str) -> list[str]:
    """Return none for a plain archive, whose images have no sidecars: that is to be unpacked."""
    suffixes = {name: kinds.suffix(name) for name in members(file)}
    if set(SIDECARS).isdisjoint(suffixes.values()) and not SHARD_NAME.fullmatch(file.name):
        return []
    return [f"{path}/{name}" for name, suffix in suffixes.items() if suffix in kinds.IMAGES]


def split_shards(shards: Shards, strict: bool) -> dict[kinds.Split | None, Shards]:
    """Group shards by the split that their name (`train-0-of-2.parquet`) or folder gives.

    With `strict`, there must be exactly one training set among them.
    """
    splits: defaultdict[kinds.Split | None, Shards] = defaultdict(dict)
    for path, images in shards.items():
        named = map(kinds.split_named, reversed(_NUMBERING.sub("", path).split("/")))
        splits[next(filter(None, named), None)][path] = images
    if len(splits) == 1 and "train" not in splits:
        return {"train": shards}
    if strict and "train" not in splits:
        raise LabelsiftError(
            f"None of {some(shards)} is named as a training split. Give the file to use."
        )
    folders = sorted({posixpath.dirname(path) for path in splits.get("train", ())})
    if strict and len(folders) > 1:
        raise LabelsiftError(f"There are several data sets: {some(folders)}. Give one of these.")
    return dict(splits)


def shard_rows(store: ImageStore, shards: Shards, options: ReadOptions) -> Rows:
    rows, left_out = Rows(), set()
    for path, images in shards.items():
        if kinds.suffix(path) == ".parquet":
            table = parquet_table(store.locate(path))
        else:
            files = {f"{path}/{name}" for name in members(store.locate(path))}
            left_out |= mask_files(images, store) | extra_images(images, files)
            images = [image for image in images if image not in left_out]
            records = sidecar_records(images, files, store.read)
            table = records_table(posixpath.basename(path), records)
        rows.extend(labelled_rows(table, images, options, None))
    return with_masks_skipped(rows, left_out)

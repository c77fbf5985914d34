"""Training sets, test sets and unlabelled images, from whatever the user points at."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from labelsift.data import kinds
from labelsift.data.assembly import held_out_set, training_set
from labelsift.data.classes import folded
from labelsift.data.dataset import Dataset
from labelsift.data.listing import FolderTest, Listing, scan
from labelsift.data.shards import find_shards
from labelsift.data.source import existing, no_images, open_source
from labelsift.data.store import ImageStore, representable
from labelsift.data.tables.columns import Columns
from labelsift.data.tables.labels import Rows
from labelsift.data.wording import count, some
from labelsift.errors import LabelsiftError

TEST_COLUMN = "--test-label-column"


def read_data(
    data: Path,
    *,
    labels: Path | pd.DataFrame | None = None,
    path_column: str | None = None,
    label_columns: Sequence[str] = (),
    group_column: str | None = None,
    unlabeled: Collection[str] = (),
    skip: FolderTest | None = None,
    test_label_columns: Sequence[str] = (),
) -> tuple[Dataset, Dataset | None]:
    """Read the training set, and any test set, from `data` but for the folders to `skip`."""
    columns = Columns(path_column, label_columns, group_column)
    source = open_source(Path(data), labels, columns, skip)
    train = training_set(source.store, source.splits["train"](columns), unlabeled)
    if len(source.splits) == 1:
        return train, None
    columns = replace(columns, labels=list(train.labels), optional=True)
    columns = columns.choosing(test_label_columns, TEST_COLUMN)
    test = None
    for split in [name for name in ("test", "validation") if name in source.splits]:
        try:
            rows = _renamed(source.splits[split](columns), columns, train)
            test = held_out_set(source.store, rows, unlabeled, train)
        except LabelsiftError as error:  # a test split often comes without labels
            train.notes.append(f"The {split} split is not used. {error}")
            continue
        if test:
            train.notes.append(f"The {split} split is the test set: {count(len(test), 'image')}.")
            break
        train.notes.append(f"The {split} split is not used: it has no labels of these classes.")
    used = {
        *train.paths,
        *dict(train.skipped),
        *([*test.paths, *dict(test.skipped)] if test else []),
    }
    if rest := [path for path in source.images if path not in used]:
        train.notes.append(f"In neither set: {count(len(rest), 'image')}: {some(rest, 3)}.")
    return train, test


def read_test(
    folder: Path,
    like: Dataset,
    *,
    labels: Path | pd.DataFrame | None = None,
    path_column: str | None = None,
    label_columns: Sequence[str] = (),
    group_column: str | None = None,
    unlabeled: Collection[str] = (),
    skip: FolderTest | None = None,
    own_label_columns: Sequence[str] = (),
    whole: bool = False,
) -> Dataset:
    """Read a test set or a new batch in any layout, with the attributes and spellings of `like`."""
    attributes = list(like.labels)
    if len(attributes) == len(label_columns) == 1:  # they differ for a table in long form
        attributes = list(label_columns)
    columns = Columns(path_column, attributes, group_column, optional=True)
    columns = columns.choosing(own_label_columns, TEST_COLUMN)
    classes = {folded(text) for texts in like.labels.values() for text in set(texts) if text}
    source = open_source(Path(folder), labels, columns, skip, classes)
    if whole:
        rows = Rows()
        for read in source.splits.values():
            rows.extend(_renamed(read(columns), columns, like))
        listed = {*rows.paths, *dict(rows.skipped)}
        if labels is None:
            rows.skipped += [(path, "has no label") for path in source.images if path not in listed]
        return held_out_set(source.store, rows, unlabeled, like, True)  # type: ignore[return-value]
    read = source.splits.get("test") or source.splits.get("validation") or source.splits["train"]
    return aligned(source.store, _renamed(read(columns), columns, like), unlabeled, like)


def aligned(store: ImageStore, rows: Rows, unlabeled: Collection[str], like: Dataset) -> Dataset:
    if (test := held_out_set(store, rows, unlabeled, like)) is None:
        classes = sorted({text for texts in like.labels.values() for text in set(texts) if text})
        found = sorted({text for texts in rows.labels.values() for text in set(texts) if text})
        raise LabelsiftError(
            f"No image in {store.root} is labelled with a training class ({some(classes)})"
            f"{f'; its labels are {some(found)}' if found else ''}. Give a folder with one "
            "subfolder for each class, or a label table beside its images."
        )
    return test


def _renamed(rows: Rows, columns: Columns, like: Dataset) -> Rows:
    if not columns.chosen or len(rows.labels) != len(like.labels):
        return rows
    return replace(rows, labels=dict(zip(like.labels, rows.labels.values(), strict=True)))


def common_folder(folders: Sequence[Path]) -> Path:
    """Return the folder that holds these, or as many as are on the drive of the first."""
    return Path(os.path.commonpath([one for one in folders if one.drive == folders[0].drive]))


def list_images(source: Path | Sequence[Path], skip: FolderTest | None = None) -> Dataset:
    """List every image in these files and folders, relative to the folder that they share."""
    given = [source] if isinstance(source, str | os.PathLike) else source
    places = [Path(os.path.abspath(existing(Path(place)))) for place in given]  # noqa: PTH100
    if not places:
        raise LabelsiftError("No images were given. Give a folder or some image files.")
    root = common_folder([place if place.is_dir() else place.parent for place in places])
    store = ImageStore(root)
    paths: set[str] = set()
    skipped: set[tuple[str, str]] = set()
    for place in places:
        inside = place.relative_to(root) if place.is_relative_to(root) else place
        name = representable(inside.as_posix())
        if place.is_dir():
            prefix, listing = "" if place == root else f"{name}/", scan(place, skip)
        else:
            is_table = kinds.suffix(name) in {*kinds.TABLES, ".tar"}
            prefix, listing = "", Listing(tables=[name]) if is_table else Listing(images=[name])
        paths.update(prefix + path for path in listing.images)
        paths.update(*find_shards(store, (prefix + path for path in listing.containers)).values())
        skipped.update((prefix + path, reason) for path, reason in listing.skipped)
    if not paths:
        raise no_images(places[0] if len(places) == 1 else root, sorted(skipped))
    return Dataset(store, sorted(paths), {}, skipped=sorted(skipped))

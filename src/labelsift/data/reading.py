"""Training sets, test sets and unlabelled images, from whatever the user points at."""

import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd

from labelsift.data import kinds
from labelsift.data.assembly import held_out_set, training_set
from labelsift.data.classes import folded
from labelsift.data.dataset import Dataset
from labelsift.data.layouts import (
    folder_rows,
    metadata_rows,
    only_folder,
    split_folders,
    with_omissions,
)
from labelsift.data.listing import Listing, scan
from labelsift.data.matching import ImageIndex
from labelsift.data.shards import find_shards, shard_rows, split_shards
from labelsift.data.store import ImageStore, representable
from labelsift.data.tables.columns import Columns
from labelsift.data.tables.formats import open_table
from labelsift.data.tables.labels import Rows, table_rows
from labelsift.data.wording import count, some
from labelsift.errors import LabelsiftError


@dataclass(frozen=True)
class _Source:
    """The splits of a folder, each read only if it is needed."""

    store: ImageStore
    splits: dict[kinds.Split, Callable[[Columns], Rows]]
    images: list[str]


def read_data(
    data: Path,
    *,
    labels: Path | pd.DataFrame | None = None,
    path_column: str | None = None,
    label_columns: Sequence[str] = (),
    group_column: str | None = None,
    unlabeled: Collection[str] = (),
    exclude: Path | None = None,
) -> tuple[Dataset, Dataset | None]:
    """The training set, and the test set if `data` has one. Nothing under `exclude` is read."""
    columns = Columns(path_column, label_columns, group_column)
    source = _open(Path(data), labels, columns, exclude)
    train = training_set(source.store, source.splits["train"](columns), unlabeled)
    if len(source.splits) == 1:
        return train, None
    columns = replace(columns, labels=list(train.labels), optional=True)
    test = None
    for split in [name for name in ("test", "validation") if name in source.splits]:
        try:
            test = held_out_set(source.store, source.splits[split](columns), unlabeled, train)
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
    path_column: str | None = None,
    label_columns: Sequence[str] = (),
    group_column: str | None = None,
    unlabeled: Collection[str] = (),
) -> Dataset:
    """A test set in any layout, with the attributes and spellings of the training set `like`."""
    attributes = list(like.labels)
    if len(attributes) == len(label_columns) == 1:  # they differ for a table in long form
        attributes = list(label_columns)
    columns = Columns(path_column, attributes, group_column, optional=True)
    classes = sorted({text for texts in like.labels.values() for text in set(texts) if text})
    source = _open(Path(folder), None, columns, None, set(map(folded, classes)))
    read = source.splits.get("test") or source.splits.get("validation") or source.splits["train"]
    test = held_out_set(source.store, read(columns), unlabeled, like)
    if test is None:
        raise LabelsiftError(
            f"No image in {folder} is labelled with a training class ({some(classes)}). Give "
            "--test a folder with one subfolder for each class, or a label table beside its images."
        )
    return test


def list_images(source: Path | Sequence[Path]) -> Dataset:
    """Every image in these files and folders, with paths relative to the folder they share."""
    given = [source] if isinstance(source, str | os.PathLike) else source
    places = [Path(os.path.abspath(_existing(Path(place)))) for place in given]  # noqa: PTH100
    if not places:
        raise LabelsiftError("No images were given. Give a folder or some image files.")
    root = Path(os.path.commonpath([place if place.is_dir() else place.parent for place in places]))
    store, paths, skipped = ImageStore(root), set(), set()
    for place in places:
        name = representable(place.relative_to(root).as_posix())
        if place.is_dir():
            prefix, listing = "" if place == root else f"{name}/", scan(place)
        else:
            is_table = kinds.suffix(name) in kinds.TABLES
            prefix, listing = "", Listing(tables=[name]) if is_table else Listing(images=[name])
        paths.update(prefix + path for path in listing.images)
        paths.update(*find_shards(store, (prefix + path for path in listing.tables)).values())
        skipped.update((prefix + path, reason) for path, reason in listing.skipped)
    if not paths:
        raise _no_images(places[0] if len(places) == 1 else root, sorted(skipped))
    return Dataset(store, sorted(paths), {}, skipped=sorted(skipped))


def _open(
    data: Path,
    table: Path | pd.DataFrame | None,
    columns: Columns,
    exclude: Path | None,
    classes: Collection[str] = (),
) -> _Source:
    is_folder = _existing(data).is_dir()
    store = ImageStore(data if is_folder else data.parent)
    shards = {} if is_folder else find_shards(store, [representable(data.name)])
    if not is_folder and not shards:
        if table is not None or kinds.suffix(data.name) in kinds.IMAGES | kinds.ARCHIVES:
            raise LabelsiftError(
                f"{data} is a file. Give the folder that holds the images, unpacked if need be."
            )
        table = data
    listing = Listing() if shards else scan(store.root, exclude)
    shards = shards or find_shards(store, listing.tables)
    embedded = [path for paths in shards.values() for path in paths]
    images = listing.images + embedded
    if not images:
        raise _no_images(store.root, listing.skipped)
    if table is not None:
        rows = _given_rows(store, images, table, columns)
        return _Source(store, _divided(rows, split_folders(images)), [])
    if len(embedded) > len(listing.images):
        parts = split_shards(shards).items()
        return _Source(store, {s: partial(shard_rows, store, files) for s, files in parts}, images)
    folders = split_folders(listing.images)
    if folders:  # one metadata file may describe all the splits
        above = [path for path in listing.tables if not path.startswith(sum(folders.values(), ()))]
        if shared := metadata_rows(store, Listing(listing.images, above), columns, True):
            return _Source(store, _divided(shared, folders), [])
    prefixes = folders or {"train": ("",)}

    def read(split: kinds.Split, columns: Columns) -> Rows:
        return folder_rows(store, listing, only_folder(split, prefixes[split]), columns, classes)

    return _Source(store, {split: partial(read, split) for split in prefixes}, images)


def _given_rows(
    store: ImageStore, images: list[str], source: Path | pd.DataFrame, columns: Columns
) -> Rows:
    index, folder = ImageIndex(images, store.root), ""
    if not isinstance(source, pd.DataFrame):
        source = Path(source)
        place, root = source.parent.resolve(), store.root.resolve()
        if place != root and place.is_relative_to(root):
            folder = representable(place.relative_to(root).as_posix())
    table = open_table(source, index, columns.given)
    return with_omissions(table_rows(table, index, columns, folder), images)


def _divided(
    rows: Rows, folders: dict[kinds.Split, tuple[str, ...]]
) -> dict[kinds.Split, Callable[[Columns], Rows]]:
    """Keep the rows of a table that lie in a test or validation folder out of training."""
    held = {split: prefix for split, prefix in folders.items() if split != "train"}
    prefixes = sum(held.values(), ())
    train = [row for row, path in enumerate(rows.paths) if not path.startswith(prefixes)]
    if len(train) in (0, len(rows.paths)):
        return {"train": lambda _: rows}

    def part(prefix: tuple[str, ...], _: Columns) -> Rows:
        chosen = [row for row, path in enumerate(rows.paths) if path.startswith(prefix)]
        return replace(rows.take(chosen), skipped=[], notes=[])

    return {"train": lambda _: rows.take(train)} | {s: partial(part, p) for s, p in held.items()}


def _existing(place: Path) -> Path:
    try:
        place.stat()
    except OSError as error:
        raise LabelsiftError(f"Cannot open {place}: {error.strerror}. Check the path.") from error
    return place


def _no_images(place: Path, skipped: list[tuple[str, str]]) -> LabelsiftError:
    example = f" ({skipped[0][0]}: {skipped[0][1]})" if skipped else ""
    return LabelsiftError(
        f"There are no images in {place}{example}. Give the folder that holds them, "
        "unpacked if need be; a label table that lies elsewhere goes with --labels."
    )

"""Labelled images from whatever a program passes: a path, a DataFrame or a dataset."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from labelsift.config import Settings
from labelsift.data import Dataset, from_torch_dataset, read_data, read_test
from labelsift.data.hugging_face import as_table, is_hugging_face, named_splits
from labelsift.data.matching import ImageIndex
from labelsift.data.reading import aligned, common_folder
from labelsift.data.run_folders import is_run
from labelsift.data.tables.columns import Columns
from labelsift.data.tables.formats import open_table
from labelsift.data.tables.labels import Rows, table_rows
from labelsift.errors import LabelsiftError
from labelsift.files import Place, path_of

TableSource: TypeAlias = Place | pd.DataFrame
NewFolder = Callable[[], Path]  # gives a place for images that have no files of their own
ROW = "labelsift row"


def read_training_set(
    data: Any,
    labels: TableSource | None,
    settings: Settings,
    new_folder: NewFolder,
    test_label_columns: Sequence[str] = (),
) -> tuple[Dataset, Dataset | None]:
    """Return the training set, and the test split that comes with it."""
    options, held_out = _options(settings), None
    if is_hugging_face(data):
        data, held_out = named_splits(data)
    if (located := _located(data, labels, new_folder, options)) is None:
        return from_torch_dataset(data, new_folder(), unlabeled=settings.unlabeled), None
    train, test = read_data(
        located[0], labels=located[1], **options, test_label_columns=test_label_columns
    )
    if held_out is not None:
        test = read_held_out(held_out, None, train, settings, new_folder, test_label_columns)
    return train, test


def read_held_out(
    data: Any,
    labels: TableSource | None,
    like: Dataset,
    settings: Settings,
    new_folder: NewFolder,
    label_columns: Sequence[str] = (),
) -> Dataset:
    """Read a test set or a new batch, with the attributes and spellings of `like`."""
    options = _options(settings)
    if is_hugging_face(data):
        data = next(part for part in reversed(named_splits(data)) if part is not None)
    if located := _located(data, labels, new_folder, options):
        return read_test(
            located[0], like, labels=located[1], **options, own_label_columns=label_columns
        )
    own = from_torch_dataset(data, new_folder(), unlabeled=settings.unlabeled)
    rows = Rows(own.paths, {"label": [text or "" for text in own.labels["label"]]})
    return aligned(own.store, rows, settings.unlabeled, like)


def read_batch(
    data: Any,
    labels: TableSource | None,
    like: Dataset,
    settings: Settings,
    new_folder: NewFolder,
    label_columns: Sequence[str] = (),
) -> Dataset:
    """Read every split of a new batch, whether or not `like` has its classes."""
    options = _options(settings)
    if not is_hugging_face(data) and (located := _located(data, labels, new_folder, options)):
        options |= {"own_label_columns": label_columns, "whole": True}
        return read_test(located[0], like, labels=located[1], **options)
    return read_held_out(data, labels, like, settings, new_folder, label_columns)


def rows_in(frame: pd.DataFrame, images: Dataset, settings: Settings) -> list[int]:
    """Return the position in `frame` of each of the `images` that were read from it."""
    numbered = frame.assign(**{ROW: range(len(frame))})
    columns = Columns(settings.path_column, [ROW], optional=True)
    index = ImageIndex(images.paths, images.store.root)
    rows = table_rows(open_table(numbered, index, columns.given), index, columns)
    position = dict(zip(rows.paths, map(int, rows.labels[ROW]), strict=True))
    return [position[path] for path in images.paths]


def table_of(source: object, name: str) -> Path | pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source
    return path_of(source, name, "the path of a table, or a DataFrame")


def names_of(columns: object) -> list[str]:
    listed = columns if isinstance(columns, list | tuple) else [columns]
    return [str(name) for name in listed if name is not None]


def _located(
    data: Any, labels: TableSource | None, new_folder: NewFolder, options: dict[str, Any]
) -> tuple[Path, Path | pd.DataFrame | None] | None:
    """Return the folder of the images and their table; or None for a PyTorch dataset."""
    if isinstance(data, str | os.PathLike):
        return Path(data), None if labels is None else table_of(labels, "labels")
    if labels is not None:
        raise LabelsiftError("With `labels`, give the folder of the images as the data.")
    if isinstance(data, pd.DataFrame):
        return _folder_of(data), data
    if not is_hugging_face(data):
        return None
    frame = as_table(data, folder := new_folder())
    if len(class_labels := frame.attrs["class_labels"]) == 1:  # whatever it is called
        options["label_columns"] = options["label_columns"] or class_labels
    options["path_column"] = "path"
    return folder, frame


def _folder_of(frame: pd.DataFrame) -> Path:
    """Return the common folder of the files that a table names by whole or relative paths."""
    for _, column in frame.reset_index().items():
        named = [cell for cell in column if isinstance(cell, str | os.PathLike)]
        if any(map(os.path.isfile, named[:100])):
            folders = {os.path.dirname(file) for file in named if os.path.isfile(file)}  # noqa: PTH113, PTH120
            return common_folder([Path(os.path.abspath(one)) for one in sorted(folders)])  # noqa: PTH100
    raise LabelsiftError(
        "No column of the DataFrame holds paths of existing files. Give whole paths, or call "
        "fit(folder, out, labels=frame) with the folder of the images."
    )


def _options(settings: Settings) -> dict[str, Any]:
    names = ("path_column", "label_columns", "group_column", "unlabeled")
    return {name: getattr(settings, name) for name in names} | {"skip": is_run}

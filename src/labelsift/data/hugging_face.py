"""Datasets of Hugging Face's `datasets`, which is imported only if the user has done so."""

import io
import re
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import pandas as pd

from labelsift.data import kinds
from labelsift.data.decode import suffix_by_content
from labelsift.data.tables.table import check_size
from labelsift.data.wording import some
from labelsift.errors import LabelsiftError
from labelsift.files import explaining_write_errors
from labelsift.progress import track

_IN_ZIP = re.compile(r"zip://(?P<member>.+?)::(?P<archive>.+)", re.DOTALL)


def is_hugging_face(data: object) -> bool:
    return any(kind.__module__.partition(".")[0] == "datasets" for kind in type(data).__mro__)


def named_splits(data: Any) -> tuple[Any, Any | None]:
    """Return the training split of a DatasetDict and its test split, or a Dataset and None."""
    if not isinstance(data, Mapping):
        return data, None
    splits = {kinds.split_named(str(name)): part for name, part in data.items()}
    if len(data) == 1:
        return next(iter(data.values())), None
    if "train" not in splits:
        raise LabelsiftError(
            f"None of the splits {some(list(map(str, data)))} is for training. Give one of them."
        )
    held_out = [splits[name] for name in ("test", "validation") if name in splits]  # type: ignore[index]
    return splits["train"], next(filter(_has_labels, held_out), None)


def as_table(dataset: Any, folder: Path) -> pd.DataFrame:
    """Write row i's image to `folder`, named i, and return the other columns beside its path."""
    if not hasattr(dataset, "__len__"):
        raise LabelsiftError("A streamed dataset cannot be read. Load it without streaming=True.")
    dataset = dataset.with_format(None)
    columns = {kind: _columns(dataset, kind) for kind in ("Image", "ClassLabel", "Value")}
    if not columns["Image"]:
        raise LabelsiftError(
            f"None of the columns {some(dataset.column_names, 20)} holds images. Cast one with "
            "dataset.cast_column(name, datasets.Image())."
        )
    check_size("The dataset", len(dataset), len(dataset))
    image = "image" if "image" in columns["Image"] else columns["Image"][0]
    lists = _list_columns(dataset)
    class_lists = [name for name, item in lists.items() if hasattr(item, "names")]
    kept = [*columns["ClassLabel"], *columns["Value"], *lists]
    table = {name: list(dataset[name]) for name in kept}
    for name in columns["ClassLabel"]:
        table[name] = _class_names(table[name], dataset.features[name].names)
    for name in class_lists:
        table[name] = [_class_names(cell or [], lists[name].names) for cell in table[name]]
    files = dataset.select_columns([image])
    files = files.cast_column(image, replace(dataset.features[image], decode=False))
    paths = []
    with (
        explaining_write_errors(folder),
        track("Copying images", len(dataset)) as advance,
        _ImageFiles() as image_files,
    ):
        folder.mkdir(parents=True, exist_ok=True)
        for number, row in enumerate(files):
            content = image_files.read(row[image])
            paths.append(f"{number:07}{suffix_by_content(io.BytesIO(content)) or '.jpg'}")
            (folder / paths[-1]).write_bytes(content)
            advance(1)
    frame = pd.DataFrame(table, dtype=object).assign(path=paths)
    frame.attrs = {"class_labels": columns["ClassLabel"], "class_lists": class_lists}
    return frame


def _columns(dataset: Any, kind: str) -> list[str]:
    return [name for name, feature in dataset.features.items() if type(feature).__name__ == kind]


def _list_columns(dataset: Any) -> dict[str, Any]:
    """Return the type of the items of each column that holds lists of classes or of text."""
    items = {
        name: feature[0] if isinstance(feature, list) else getattr(feature, "feature", None)
        for name, feature in dataset.features.items()
    }
    return {
        name: item
        for name, item in items.items()
        if type(item).__name__ == "ClassLabel" or "string" in str(getattr(item, "dtype", ""))
    }


def _class_names(numbers: list[int | None], names: list[str]) -> list[str | None]:
    return [None if number is None or number < 0 else names[number] for number in numbers]


def _has_labels(dataset: Any) -> bool:
    """A published test split often has -1 in place of every label."""
    columns = _columns(dataset, "ClassLabel")
    return not columns or any(n is not None and n >= 0 for n in dataset.unique(columns[0]))


class _ImageFiles(ExitStack):
    """Reads the cells of an Image column, which hold bytes, a path, or a path into an archive."""

    def __init__(self) -> None:
        super().__init__()
        self._archives: dict[str, ZipFile] = {}

    def read(self, cell: dict[str, Any] | None) -> bytes:
        """Return the file's bytes. Without any, it is skipped later as an empty file."""
        if not cell or cell["bytes"] or not cell["path"]:
            return (cell and cell["bytes"]) or b""
        try:
            if not Path(cell["path"].split("::")[-1]).is_file():  # nothing is downloaded
                return b""
            if (place := _IN_ZIP.fullmatch(cell["path"])) and "::" not in place["archive"]:
                return self._opened(place["archive"]).read(place["member"])
            from datasets.utils.file_utils import xopen  # as `datasets.Image` itself reads it

            with xopen(cell["path"], "rb") as file:
                return file.read()  # type: ignore[no-any-return]
        except (OSError, KeyError, BadZipFile):
            return b""

    def _opened(self, archive: str) -> ZipFile:
        """`xopen` would read the archive's whole index again for each image."""
        if archive not in self._archives:
            self._archives[archive] = self.enter_context(ZipFile(archive))
        return self._archives[archive]

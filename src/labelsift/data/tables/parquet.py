"""Parquet files: plain label tables, and Hugging Face's with the images inside."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from labelsift.data.decode import suffix_by_content
from labelsift.data.embedded import image_column
from labelsift.data.tables.names import LABELS, plain
from labelsift.data.tables.table import Table, check_size
from labelsift.errors import LabelsiftError


def parquet_table(file: Path) -> Table:
    with _opened(file) as reader:
        schema = reader.schema_arrow
        pictures = image_column(schema)
        wanted = [field.name for field in schema if _may_hold_text(field.type)]
        if pictures and pa.types.is_struct(schema.field(pictures).type):
            wanted.append(f"{pictures}.path")
        check_size(file.name, reader.metadata.num_rows, reader.metadata.num_rows * len(wanted))
        content = reader.read(wanted)
        columns = [column.to_pylist() for column in content.columns]
    notes = []
    for place, name in enumerate(content.column_names):
        if names := _class_names(schema, name):  # -1 marks an image without a label
            columns[place] = [_named(cell, names) for cell in columns[place]]
        elif _marks_unlabelled(name, content.column(place)):
            columns[place] = [None if cell == -1 else cell for cell in columns[place]]
            notes.append(
                f"In '{name}', -1 is read as no label. If it is a class, store it as text."
            )
    return Table(file.name, content.column_names, columns, notes, file=file.absolute())


def _named(cell: object, names: dict[int, str]) -> object:
    if isinstance(cell, list):
        return [_named(number, names) for number in cell]
    return names.get(cell) if isinstance(cell, int) else cell


def _marks_unlabelled(name: str, column: pa.ChunkedArray) -> bool:
    """Classes numbered from 0 have -1 for no label. Those numbered -1 and 1 do not."""
    if not (pa.types.is_integer(column.type) and (plain(name) in LABELS or "label" in plain(name))):
        return False
    numbers = set(column.unique().to_pylist()) - {None}
    return min(numbers, default=0) == -1 and numbers != {-1, 1}


def embedded_paths(file: Path, path: str) -> list[str]:
    """Return a path under `path` for each row's image; none if the file holds no images."""
    with _opened(file) as reader:
        column, rows = image_column(reader.schema_arrow), reader.metadata.num_rows
        if column is None or not rows:
            return []
        check_size(file.name, rows, rows)
        cells = next(reader.iter_batches(16, columns=[column])).column(0).to_pylist()
    contents = (cell["bytes"] if isinstance(cell, dict) else cell for cell in cells)
    suffix = next(filter(None, (suffix_by_content(io.BytesIO(c)) for c in contents if c)), None)
    return [f"{path}/{row:06}{suffix}" for row in range(rows)] if suffix else []


@contextmanager
def _opened(file: Path) -> Iterator[pq.ParquetFile]:
    try:
        with file.open("rb") as source:
            yield pq.ParquetFile(source, buffer_size=2**20, pre_buffer=False)
    except (OSError, pa.ArrowException) as error:
        raise LabelsiftError(
            f"{file} cannot be read as Parquet ({str(error).strip()}). Download or write it again."
        ) from error


def _may_hold_text(kind: pa.DataType) -> bool:
    """Return whether a column may hold labels. Pictures and embeddings never do."""
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return not pa.types.is_floating(kind.value_type) and _may_hold_text(kind.value_type)
    return not pa.types.is_nested(kind) and kind not in (pa.binary(), pa.large_binary())


def _class_names(schema: pa.Schema, column: str) -> dict[int, str]:
    """Return the names behind the numbers of a column of ClassLabel, or of lists of it."""
    with suppress(LookupError, AttributeError, TypeError, ValueError):
        feature = json.loads(schema.metadata[b"huggingface"])["info"]["features"][column]
        feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        return dict(enumerate(feature["names"]))
    return {}

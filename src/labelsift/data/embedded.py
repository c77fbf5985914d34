"""Random access to the images inside Parquet files, as Hugging Face writes them."""

import io
import os
import tempfile
import threading
import weakref
from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq
from cachetools import LRUCache

from labelsift.data.unreadable import UnreadableImage
from labelsift.files import explaining_write_errors

SMALL_GROUP_BYTES = 32 * 2**20
MEMORY_BYTES = 256 * 2**20


def image_column(schema: pa.Schema) -> str | None:
    """Return the column of pictures: a struct of `bytes` and `path`, or else plain binary."""
    structs = [f.name for f in schema if pa.types.is_struct(f.type) and "bytes" in f.type.names]
    binary = [f.name for f in schema if f.type in (pa.binary(), pa.large_binary())]
    names = structs or binary
    return "image" if "image" in names else next(iter(names), None)


@dataclass(frozen=True)
class _Shard:
    metadata: pq.FileMetaData
    column: str
    starts: list[int]  # the first row of each row group, then the number of rows


@dataclass(frozen=True)
class _Unpacked:
    """One row group: image i lies between offsets i and i + 1 of `file`."""

    file: IO[bytes]
    offsets: list[int]


class EmbeddedImages:
    """Parquet is read a row group at a time.

    Recent small groups stay in memory. A large one is unpacked once into a temporary file.
    """

    def __init__(self) -> None:
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._process = os.getpid()
        self._lock = threading.Lock()
        self._shards: dict[Path, _Shard] = {}
        self._small: LRUCache[tuple[Path, int], _Unpacked] = LRUCache(
            MEMORY_BYTES, lambda group: group.offsets[-1]
        )
        self._large: dict[tuple[Path, int], _Unpacked] = {}
        self._spill: IO[bytes] | None = None

    def read(self, file: Path, row: int) -> bytes:
        if self._process != os.getpid():  # a forked worker must not move its parent's file position
            self._start_afresh()
        with self._lock:
            try:
                shard = self._shard(file)
                if row >= shard.starts[-1]:
                    raise UnreadableImage("missing: the Parquet file has no such row")
                number = bisect_right(shard.starts, row) - 1
                group = self._group(file, number)
            except (OSError, pa.ArrowException) as error:
                raise UnreadableImage(f"the Parquet file cannot be read: {error}") from error
            row -= shard.starts[number]
            group.file.seek(group.offsets[row])
            content = group.file.read(group.offsets[row + 1] - group.offsets[row])
        if not content:
            raise UnreadableImage("missing: this row of the Parquet file holds no image")
        return content

    def _shard(self, file: Path) -> _Shard:
        if file not in self._shards:
            with file.open("rb") as source:
                metadata = pq.read_metadata(source)
            column = image_column(metadata.schema.to_arrow_schema())
            if column is None:
                raise UnreadableImage("the Parquet file holds no images")
            sizes = (metadata.row_group(i).num_rows for i in range(metadata.num_row_groups))
            self._shards[file] = _Shard(metadata, column, list(accumulate(sizes, initial=0)))
        return self._shards[file]

    def _group(self, file: Path, number: int) -> _Unpacked:
        if (key := (file, number)) in self._large:
            return self._large[key]
        if self._shards[file].metadata.row_group(number).total_byte_size > SMALL_GROUP_BYTES:
            self._large[key] = self._unpack(file, number, self._spill_file())
            return self._large[key]
        if (group := self._small.get(key)) is None:
            group = self._unpack(file, number, io.BytesIO())
            # Dictionary encoding can make a group far larger than its stated size.
            if group.offsets[-1] <= MEMORY_BYTES:
                self._small[key] = group
            else:
                self._large[key] = group = self._unpack(file, number, self._spill_file())
        return group

    def _spill_file(self) -> IO[bytes]:
        if self._spill is None:
            with explaining_write_errors(Path(tempfile.gettempdir())):
                self._spill = tempfile.TemporaryFile()  # noqa: SIM115 (lives as long as we do)
            weakref.finalize(self, self._spill.close)
        return self._spill

    def _unpack(self, file: Path, number: int, target: IO[bytes]) -> _Unpacked:
        shard, offsets = self._shards[file], [target.seek(0, os.SEEK_END)]
        with file.open("rb") as source:
            reader = pq.ParquetFile(
                source, metadata=shard.metadata, buffer_size=2**20, pre_buffer=False
            )
            for batch in reader.iter_batches(32, [number], [shard.column], use_threads=False):
                cells = batch.column(0).to_pylist()
                with explaining_write_errors(Path(tempfile.gettempdir())):
                    for cell in cells:
                        content = cell["bytes"] if isinstance(cell, dict) else cell
                        offsets.append(offsets[-1] + target.write(content or b""))
                    target.flush()
        return _Unpacked(target, offsets)

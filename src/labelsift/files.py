"""Writes that either happen whole or not at all."""

import errno
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from labelsift.errors import LabelsiftError

Place = str | os.PathLike[str]


@contextmanager
def explaining_write_errors(place: Path) -> Iterator[None]:
    """Turn a failed write under `place` into a message for the user."""
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        cure = "Free some space" if full else "Choose a place that you can write to"
        cause = "the disk is full" if full else error.strerror or str(error)
        raise LabelsiftError(f"Cannot write {place}: {cause}. {cure} and run again.") from error


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `target` once the block succeeds."""
    temporary = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with explaining_write_errors(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            yield temporary
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
            temporary.replace(target)
    finally:
        with suppress(OSError):
            temporary.unlink()


def write_atomically(target: Path, content: bytes) -> None:
    with replacing(target) as temporary:
        temporary.write_bytes(content)

"""Writing an export to object storage."""

import json
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from labelsift.data.remote.filesystem import (
    UNFINISHED_UPLOAD,
    explaining_outages,
    filesystem_of,
    transfer_each,
)
from labelsift.data.wording import count
from labelsift.errors import LabelsiftError
from labelsift.files import cache_folder, explaining_write_errors
from labelsift.progress import known_as, say


@contextmanager
def uploading_folder(url: str) -> Iterator[Path]:
    """Yield a new folder, whose content goes to `url`, which must be empty.

    A bucket cannot rename a folder into place. So a marker lists the files until all are there,
    and the next attempt removes those files and no others.
    """
    filesystem, top = filesystem_of(url)
    marker = f"{top}/{UNFINISHED_UPLOAD}"
    with explaining_outages("list", url):
        present = {name for name in filesystem.find(top) if not name.endswith("/")}
        earlier = json.loads(filesystem.cat_file(marker)) if marker in present else []
    if present - {marker, *(f"{top}/{name}" for name in earlier)}:
        raise LabelsiftError(f"{url} exists and is not an empty folder. Give --out a new one.")
    with _staging() as staging:
        with known_as(folder := staging / "export", url):
            yield folder
        names = _files_in(folder)
        with explaining_outages("write", url):
            for name in present - {marker, *(f"{top}/{name}" for name in names)}:
                filesystem.rm_file(name)
            _make_folders(url, names)
            filesystem.pipe_file(marker, json.dumps(names).encode())
            _upload(folder, names, url)
            filesystem.rm_file(marker)
    say(f"Uploaded {count(len(names), 'file')} to {url}.")


@contextmanager
def uploading_file(url: str, overwrite: bool, inputs: Collection[str]) -> Iterator[Path]:
    """Yield a path for the file at `url`. Whatever is written beside it goes there too."""
    folder_url, _, name = url.rpartition("/")
    if folder_url.endswith("/"):
        raise LabelsiftError(f"{url} names no file. Add a name, as in {url}/clean.csv.")
    filesystem, top = filesystem_of(folder_url)
    with _staging() as staging:
        with known_as(staging, folder_url):
            yield staging / name
        names = _files_in(staging)
        with explaining_outages("write", url):
            for name in names:
                if (target := f"{folder_url}/{name}") in inputs:
                    raise LabelsiftError(
                        f"{target} is an input table, which is never replaced. "
                        "Give --out another name."
                    )
                if not overwrite and filesystem.exists(f"{top}/{name}"):
                    raise LabelsiftError(
                        f"{target} exists. Give --out a new name, or add --overwrite."
                    )
            _make_folders(folder_url, names)
            _upload(staging, names, folder_url)
    say(f"Uploaded {count(len(names), 'file')} to {folder_url}.")


@contextmanager
def _staging() -> Iterator[Path]:
    """The cache has room for a copy of the images, which the system's temporary folder may not."""
    with explaining_write_errors(cache := cache_folder()):
        cache.mkdir(parents=True, exist_ok=True)
        staging = tempfile.TemporaryDirectory(prefix="upload-", dir=cache)
    with staging as folder:
        yield Path(folder)


def _files_in(folder: Path) -> list[str]:
    return sorted(f.relative_to(folder).as_posix() for f in folder.rglob("*") if f.is_file())


def _make_folders(url: str, names: list[str]) -> None:
    """Object stores have no folders, and would take this for a request to create the bucket."""
    filesystem, top = filesystem_of(url)
    if not filesystem.async_impl:
        for folder in {f"{top}/{name}".rpartition("/")[0] for name in names}:
            filesystem.makedirs(folder, exist_ok=True)


def _upload(folder: Path, names: list[str], url: str) -> None:
    filesystem, top = filesystem_of(url)

    def put(name: str) -> None:
        filesystem.put_file(str(folder / name), f"{top}/{name}")

    transfer_each("Uploading", url, put, names)

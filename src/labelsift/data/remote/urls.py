"""Telling URLs of object storage from paths, and where the local copy of each lies."""

import os
import re
from pathlib import Path

from labelsift.errors import LabelsiftError
from labelsift.files import Place, cache_folder

COPIES = "object-storage"
# `Path` turns s3://bucket into s3:/bucket. A scheme of one letter would be a Windows drive.
_URL = re.compile(r"((?:[a-z0-9]+::)*[a-z][a-z0-9+]+):/+(.*)", re.IGNORECASE | re.DOTALL)


def url_of(place: Place) -> str | None:
    """Return the fsspec URL that `place` is, or is the local copy of; None for any other path."""
    path = Path(place)
    if path.is_absolute():
        if COPIES not in path.parts or not path.is_relative_to(copies := _copies()):
            return None
        scheme, _, rest = path.relative_to(copies).as_posix().partition("/")
        return _url(scheme, rest)
    if not (match := _URL.fullmatch(path.as_posix())):
        return None
    scheme, rest = match[1].lower(), match[2]
    if scheme in ("http", "https"):
        raise LabelsiftError(
            "A web address cannot stand for a folder or a table. Download the files first, or "
            "list the links of the images in a table and give fit --download."
        )
    # The run records the URL, so it must hold no secret. This message does not repeat it either.
    if re.match(r"[^/]*:[^/]*@", rest) or re.search(r"\?.*=", rest):
        raise LabelsiftError(
            f"This {scheme}:// URL holds a password or a query. Give the plain URL, and the "
            "credentials in the environment or in fsspec's configuration."
        )
    if "::" in scheme + rest or ".." in rest.split("/"):
        raise LabelsiftError(f"Give a plain URL such as {scheme}://bucket/photos: no :: and no ..")
    return _url(scheme, rest)


def local_path(place: Place) -> Path:
    """Return `place`, or for a URL where its copy lies. Nothing is downloaded."""
    if (url := url_of(place)) is None:
        return Path(place)
    scheme, _, rest = url.partition("://")
    return _copies() / scheme / rest.lstrip("/")


def display_name(place: Place) -> str:
    """Return `place` as the user knows it."""
    return url_of(place) or os.fspath(place)


def refuse_url(out: Place) -> None:
    if url := url_of(out):
        raise LabelsiftError(f"Only export writes to a URL such as {url}. Give --out a local path.")


def _url(scheme: str, rest: str) -> str:
    return f"file:///{rest}" if scheme == "file" else f"{scheme}://{rest}"


def _copies() -> Path:
    return cache_folder().resolve() / COPIES

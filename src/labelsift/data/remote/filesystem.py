"""Calls to fsspec, with errors that name the cause and hold no secret."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.pool import ThreadPool
from typing import Any

from labelsift.data.wording import without_secrets
from labelsift.errors import LabelsiftError
from labelsift.progress import track

EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs"}
CONNECTIONS = 32
# Marks a folder to which an export has not yet written all of its files, and lists them.
UNFINISHED_UPLOAD = ".labelsift-unfinished"


class Outage(LabelsiftError):
    """The storage does not answer. Unlike one unreadable image, this must stop the command."""


def filesystem_of(url: str) -> tuple[Any, str]:
    """Return the fsspec file system of `url`, and the path within it."""
    import fsspec

    scheme = url.partition("://")[0]
    options: dict[str, Any] = {"use_listings_cache": False}
    if EXTRAS.get(scheme) == "s3":  # botocore would allow ten connections
        configured = fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
        options["config_kwargs"] = {"max_pool_connections": CONNECTIONS} | configured
    try:
        filesystem, path = fsspec.url_to_fs(url, **options)
    except (ImportError, ValueError) as error:
        cure = f"Run: pip install 'labelsift[{EXTRAS[scheme]}]'" if scheme in EXTRAS else error
        raise LabelsiftError(f"Cannot open {scheme}:// URLs. {cure}") from error
    return filesystem, path.rstrip("/")


def transfer_each(task: str, url: str, transfer: Callable[[str], None], names: list[str]) -> None:
    """Transfer in parallel, if the file system is asynchronous and so safe in several threads."""
    pool = ThreadPool(min(CONNECTIONS, len(names)) if filesystem_of(url)[0].async_impl else 1)
    try:
        with track(task, len(names)) as advance:
            for _ in pool.imap_unordered(transfer, names):
                advance(1)
    finally:
        pool.terminate()
        pool.join()


def cause_of(error: BaseException) -> str:
    if isinstance(error, FileNotFoundError):
        return "no such object"
    return without_secrets(str(error)).rstrip(".") or type(error).__name__


def outage(action: str, url: str, error: BaseException) -> Outage:
    return Outage(
        f"Cannot {action} {url}: {cause_of(error)}. Check the URL, the connection and the "
        "credentials, and run the same command again."
    )


@contextmanager
def explaining_outages(action: str, url: str) -> Iterator[None]:
    try:
        yield
    except LabelsiftError:
        raise
    except Exception as error:  # each storage library has exceptions of its own
        raise outage(action, url, error) from None

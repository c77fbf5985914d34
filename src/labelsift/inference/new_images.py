"""Passing new images through one embedder, from files or from memory."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from labelsift.data import Dataset, ImageStore, UnreadableImage
from labelsift.data.decode import to_rgb
from labelsift.data.pytorch import picture_of
from labelsift.data.wording import count, some
from labelsift.engine.embedder import Embedder
from labelsift.errors import LabelsiftError
from labelsift.models.embedding import Embedded
from labelsift.models.preprocessing import Preprocessing
from labelsift.progress import say

SKIPPED_NAMED = 10


def is_path(item: object) -> bool:
    return isinstance(item, str | os.PathLike)


def embed_readable(images: Dataset, embedder: Embedder) -> tuple[Dataset, Embedded]:
    """Return the readable images, and their features. The others are named on stderr."""
    embedded = embedder.alone(images.store, images.paths)
    images = images.without(embedded.unreadable)
    if not len(images):
        reasons = some([f"{path}: {reason}" for path, reason in images.skipped], 3)
        raise LabelsiftError(f"None of the images can be read: {reasons}. Give whole image files.")
    for path, reason in images.skipped[:SKIPPED_NAMED]:
        say(f"Skipped {path}: {reason}")
    if len(images.skipped) > SKIPPED_NAMED:
        say(f"Skipped {count(len(images.skipped), 'file')} in all.")
    return images, embedded


def embed_items(items: list[Any], places: np.ndarray, embedder: Embedder) -> np.ndarray:
    """Return the features of the `items` at `places`: paths, bytes, pictures or arrays."""
    steps, network, parts = embedder.preprocessing, embedder.make_pass(), []
    for start in range(0, len(places), network.batch_size):
        batch = places[start : start + network.batch_size]
        pixels = [steps.pixels(_picture(items[place], place, steps)) for place in batch]
        parts.append(network.run(np.array(pixels)))
    return np.concatenate(parts)


def _picture(item: Any, place: int, steps: Preprocessing) -> Image.Image:
    try:
        if is_path(item):
            item = ImageStore(Path()).read(os.fspath(item))
        if isinstance(item, bytes | bytearray):
            return steps.decode(bytes(item))
        if getattr(item, "dtype", None) == np.uint16 and item.ndim == 2:
            item = Image.fromarray(item)
        if isinstance(item, Image.Image):
            return to_rgb(ImageOps.exif_transpose(item), steps.white_level, steps.decoding)
    except (UnreadableImage, OSError, ValueError) as error:
        raise LabelsiftError(f"Image {place} cannot be read: {error}.") from error
    return picture_of(item, f"Image {place}, a {type(item).__name__},")

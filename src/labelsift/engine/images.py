"""Batches of pixels: from memory when the set is small, else decoded ahead by worker threads."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from labelsift.data.store import ImageStore
from labelsift.engine.augment import imagenet_crop, shift_and_flip
from labelsift.errors import LabelsiftError
from labelsift.models.hardware import memory_format
from labelsift.models.prefetch import prefetched
from labelsift.models.preprocessing import Preprocessing
from labelsift.progress import track

MEMORY_LIMIT = 2**30  # bytes of pixels
BATCHES_AHEAD = 2
WORKERS = min(8, os.cpu_count() or 1)  # Pillow releases the GIL while it decodes and resizes


class TrainingImages:
    def __init__(
        self,
        store: ImageStore,
        paths: Sequence[str],
        preprocessing: Preprocessing,
        memory_limit: int = MEMORY_LIMIT,
    ) -> None:
        self._store, self._paths, self._preprocessing = store, list(paths), preprocessing
        self._fits_in_memory = len(self._paths) * 3 * preprocessing.size**2 <= memory_limit
        self._cached: Tensor | None = None

    def __len__(self) -> int:
        return len(self._paths)

    def batches(
        self,
        batches: Sequence[Tensor],
        device: torch.device,
        augmentation: str | None = None,
        draws: Tensor | None = None,
    ) -> Iterator[Tensor]:
        """Yield uint8 pixels for each tensor of rows. `draws` are each row's random numbers."""
        crops = draws if augmentation == "imagenet" else None
        if self._fits_in_memory and crops is None:
            cached = self._in_memory(device)
            source = (cached[rows] for rows in batches)
        else:
            source = (pixels.to(device) for pixels in self._stream(batches, crops))
        for rows, pixels in zip(batches, source, strict=True):
            if augmentation == "shift" and draws is not None:
                pixels = shift_and_flip(pixels, draws[rows].to(device))
            yield pixels.contiguous(memory_format=memory_format(device))

    def _in_memory(self, device: torch.device) -> Tensor:
        if self._cached is None:
            side = self._preprocessing.size
            cached = torch.empty(len(self), side, side, 3, dtype=torch.uint8).permute(0, 3, 1, 2)
            batches = torch.arange(len(self)).split(64)
            with track("Loading images", len(self)) as advance:
                for rows, pixels in zip(batches, self._stream(batches, None), strict=True):
                    cached[rows] = pixels
                    advance(len(rows))
            self._cached = cached
        self._cached = self._cached.to(device)
        return self._cached

    def _stream(self, batches: Sequence[Tensor], crops: Tensor | None) -> Iterator[Tensor]:
        rows = (row for batch in batches for row in batch.tolist())
        ahead = BATCHES_AHEAD * max(map(len, batches), default=0)
        with closing(prefetched(partial(self._load, crops=crops), rows, WORKERS, ahead)) as images:
            for batch in batches:
                yield torch.from_numpy(np.stack(list(islice(images, len(batch)))))

    def _load(self, row: int, crops: Tensor | None) -> np.ndarray:
        path, preprocessing = self._paths[row], self._preprocessing
        # A crop may be a quarter of the side.
        needed = preprocessing.shorter_side if crops is None else 4 * preprocessing.size
        try:
            image = preprocessing.decode(self._store.read(path), needed)
        except (OSError, LabelsiftError) as error:
            raise LabelsiftError(
                f"{path} can no longer be read ({error}). Put it back and run the same command."
            ) from error
        if crops is None:
            return preprocessing.pixels(image)
        return imagenet_crop(image, preprocessing, crops[row].tolist())

"""Batches of pixels: from memory when the set is small, else decoded ahead by worker threads."""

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
from labelsift.models.device_memory import cache_device, take_rows, to_device
from labelsift.models.hardware import memory_format
from labelsift.models.prefetch import prefetched
from labelsift.models.preprocessing import Preprocessing
from labelsift.progress import track

HOST_MEMORY_LIMIT = 2**30  # bytes of pixels
BATCHES_AHEAD = 2
LOADING_BATCH = 64


class TrainingImages:
    def __init__(
        self,
        store: ImageStore,
        paths: Sequence[str],
        preprocessing: Preprocessing,
        host_memory_limit: int = HOST_MEMORY_LIMIT,
    ) -> None:
        self._store, self._paths, self._preprocessing = store, list(paths), preprocessing
        self.size, self._host_memory_limit = preprocessing.size, host_memory_limit
        self._cache: Tensor | None = None
        self._too_large = False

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
        if crops is None and (cache := self._cached(device)) is not None:
            source = (take_rows(cache, rows, device) for rows in batches)
        else:
            source = (to_device(pixels, device) for pixels in self._stream(batches, crops))
        for rows, pixels in zip(batches, source, strict=True):
            if augmentation == "shift" and draws is not None:
                pixels = shift_and_flip(pixels, to_device(draws[rows], device))
            yield pixels.contiguous(memory_format=memory_format(device))

    def _cached(self, device: torch.device) -> Tensor | None:
        if self._cache is None and not self._too_large:
            place = cache_device(len(self) * 3 * self.size**2, device, self._host_memory_limit)
            self._too_large = place is None
            if place is not None:
                self._cache = self._load_all(place)
        return self._cache

    def _load_all(self, place: torch.device) -> Tensor:
        shape, layout = (len(self), 3, self.size, self.size), memory_format(place)
        cache = torch.empty(shape, dtype=torch.uint8, device=place, memory_format=layout)
        loaded = self._stream(torch.arange(len(self)).split(LOADING_BATCH), None)
        with track("Loading images", len(self)) as advance:
            for destination, pixels in zip(cache.split(LOADING_BATCH), loaded, strict=True):
                destination.copy_(pixels)
                advance(len(pixels))
        return cache

    def _stream(self, batches: Sequence[Tensor], crops: Tensor | None) -> Iterator[Tensor]:
        rows = (row for batch in batches for row in batch.tolist())
        ahead = BATCHES_AHEAD * max(map(len, batches), default=0)
        threads = torch.get_num_threads()  # Pillow releases the GIL while it decodes and resizes
        with closing(prefetched(partial(self._load, crops=crops), rows, threads, ahead)) as images:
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

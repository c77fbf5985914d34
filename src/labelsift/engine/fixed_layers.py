"""The outputs of the layers that are not trained, computed once where they fit in memory."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn

from labelsift.engine.augment import is_mirrored
from labelsift.engine.images import TrainingImages
from labelsift.models.device_memory import (
    HalvingBatches,
    cache_device,
    inference_batch_size,
    take_rows,
)
from labelsift.progress import track

HOST_MEMORY_LIMIT = 2**31  # bytes


class FixedOutputs:
    """Replaces `images`. Cached outputs cannot be shifted, so they are only mirrored."""

    def __init__(self, images: TrainingImages, layers: nn.Module, dtype: torch.dtype) -> None:
        self._images, self._dtype = images, dtype

        @torch.no_grad()
        def outputs_of(pixels: Tensor) -> Tensor:
            with torch.autocast(pixels.device.type, dtype, dtype != torch.float32):
                return layers.to(pixels.device)(pixels).to(dtype)

        self._pass = HalvingBatches(outputs_of)
        self._cache: Tensor | None = None  # the images' outputs, then their mirror images'
        self._too_large = self._has_mirror_images = False

    def __len__(self) -> int:
        return len(self._images)

    def batches(
        self,
        batches: Sequence[Tensor],
        device: torch.device,
        augmentation: str | None = None,
        draws: Tensor | None = None,
    ) -> Iterator[Tensor]:
        if augmentation == "imagenet" or (cache := self._cached(device)) is None:
            yield from map(self._pass, self._images.batches(batches, device, augmentation, draws))
            return
        if draws is not None and not self._has_mirror_images:
            self._fill(cache[len(self) :], device, mirrored=True)
            self._has_mirror_images = True
        for rows in batches:
            offsets = 0 if draws is None else len(self) * is_mirrored(draws[rows])
            yield take_rows(cache, rows + offsets, device)

    def _cached(self, device: torch.device) -> Tensor | None:
        if self._cache is None and not self._too_large:
            (first,) = map(self._pass, self._images.batches([torch.arange(1)], device))
            place = cache_device(2 * len(self) * first.nbytes, device, HOST_MEMORY_LIMIT)
            self._too_large = place is None
            if place is not None:
                shape = (2 * len(self), *first.shape[1:])
                cache = torch.empty(shape, dtype=self._dtype, device=place)
                self._fill(cache[: len(self)], device, mirrored=False)
                self._cache = cache
        return self._cache

    def _fill(self, outputs: Tensor, device: torch.device, mirrored: bool) -> None:
        batch_size = inference_batch_size(self._images.size, device)
        pixels = self._images.batches(torch.arange(len(self)).split(batch_size), device)
        with track("Embedding mirror images" if mirrored else "Embedding", len(self)) as advance:
            for destination, part in zip(outputs.split(batch_size), pixels, strict=True):
                destination.copy_(self._pass(part.flip(3) if mirrored else part))
                advance(len(part))

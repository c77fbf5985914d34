"""The outputs of the layers that are not trained, computed once where they fit in memory."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn

from labelsift.engine.augment import is_mirrored
from labelsift.engine.images import TrainingImages
from labelsift.progress import track

MEMORY_LIMIT = 2**31  # bytes
BATCH = 16


class FixedOutputs:
    """Replaces `images`. Cached outputs cannot be shifted, so they are only mirrored."""

    def __init__(self, images: TrainingImages, layers: nn.Module, dtype: torch.dtype) -> None:
        self._images, self._layers, self._dtype = images, layers, dtype
        self._cached: dict[bool, Tensor | None] = {}  # by whether mirrored; None if too large

    def __len__(self) -> int:
        return len(self._images)

    def batches(
        self,
        batches: Sequence[Tensor],
        device: torch.device,
        augmentation: str | None = None,
        draws: Tensor | None = None,
    ) -> Iterator[Tensor]:
        if augmentation == "imagenet" or (unmirrored := self._view(False, device)) is None:
            yield from map(self._pass, self._images.batches(batches, device, augmentation, draws))
            return
        for rows in batches:
            outputs = unmirrored[rows]
            if draws is not None and (mirrored := self._view(True, device)) is not None:
                chosen = is_mirrored(draws[rows])
                outputs[chosen] = mirrored[rows[chosen]]
            yield outputs.to(device)

    def _view(self, mirrored: bool, device: torch.device) -> Tensor | None:
        if mirrored not in self._cached:
            self._cached[mirrored] = self._compute(mirrored, device)
        return self._cached[mirrored]

    def _compute(self, mirrored: bool, device: torch.device) -> Tensor | None:
        (first,) = map(self._pass, self._images.batches([torch.arange(1)], device))
        if 2 * len(self) * first.nbytes > MEMORY_LIMIT:
            return None
        cached = torch.empty(len(self), *first.shape[1:], dtype=self._dtype)
        pixels = self._images.batches(torch.arange(len(self)).split(BATCH), device)
        with track("Embedding mirror images" if mirrored else "Embedding", len(self)) as advance:
            for destination, part in zip(cached.split(BATCH), pixels, strict=True):
                destination.copy_(self._pass(part.flip(3) if mirrored else part))
                advance(len(part))
        return cached

    @torch.no_grad()
    def _pass(self, pixels: Tensor) -> Tensor:
        with torch.autocast(pixels.device.type, self._dtype, self._dtype != torch.float32):
            return self._layers.to(pixels.device)(pixels).to(self._dtype)

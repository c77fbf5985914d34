"""What is kept in a GPU's memory, how it gets there, and how large a batch may be."""

from collections.abc import Callable

import torch
from torch import Tensor

from labelsift.models.hardware import is_out_of_memory
from labelsift.progress import say

CACHE_SHARE = 0.25  # of a GPU's memory, for each cache; the network needs the rest
PIXELS_PER_BATCH = {"cpu": 8 * 224**2, "mps": 32 * 224**2, "cuda": 128 * 224**2}
LARGEST_BATCH = 256


def cache_device(size: int, device: torch.device, host_limit: int) -> torch.device | None:
    """Return where to keep `size` bytes that `device` will read often; None if they fit nowhere."""
    if device.type == "cuda" and size <= CACHE_SHARE * torch.cuda.mem_get_info(device)[0]:
        return device
    if size > host_limit:
        return None
    # Apple's GPUs share the host's memory, so the host's limit holds for them too.
    if device.type == "mps" and size <= CACHE_SHARE * torch.mps.recommended_max_memory():
        return device
    return torch.device("cpu")


def to_device(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy a batch to `device`. A plain `to` would first wait for all the work that is queued."""
    if tensor.is_cpu and device.type not in ("cpu", "mps"):  # only these cannot pin memory
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def take_rows(cache: Tensor, rows: Tensor, device: torch.device) -> Tensor:
    """Return `cache[rows]` on `device`, without waiting for it, wherever the cache is kept."""
    return to_device(cache[to_device(rows, cache.device)], device)


def inference_batch_size(image_size: int, device: torch.device) -> int:
    return min(max(PIXELS_PER_BATCH[device.type] // image_size**2, 1), LARGEST_BATCH)


class HalvingBatches:
    """Applies `work` to a batch. If the GPU runs out of memory, it goes on in parts half as large.

    `work` must treat each row on its own, as a network in evaluation mode does.
    """

    def __init__(self, work: Callable[[Tensor], Tensor]) -> None:
        self._work = work
        self._largest_part: int | None = None

    def __call__(self, batch: Tensor) -> Tensor:
        while True:
            size = min(len(batch), self._largest_part or len(batch))
            try:
                if size == len(batch):
                    return self._work(batch)
                return torch.cat([self._work(part) for part in batch.split(size)])
            except RuntimeError as error:
                if size <= 1 or not is_out_of_memory(error):
                    raise
            # Only now is the traceback gone, and with it the tensors of the failed attempt.
            self._largest_part = size // 2
            say(f"The GPU is short of memory. Going on with batches of {self._largest_part}.")

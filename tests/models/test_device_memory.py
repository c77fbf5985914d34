"""Running out of a GPU's memory, through stand-ins for what CUDA and MPS answer."""

import numpy as np
import pytest
import torch
from torch import nn

from labelsift import LabelsiftError
from labelsift.models.device_memory import cache_device
from labelsift.models.hardware import explaining_memory_errors
from labelsift.models.passes import torch_pass

CPU, CUDA, MPS = map(torch.device, ("cpu", "cuda:0", "mps"))
GIB = 2**30
PIXELS = np.arange(11, dtype=np.uint8).reshape(11, 1, 1, 1).repeat(3, 1)


class SmallGpu(nn.Module):
    """Raises `error` for a batch of more than `room` images."""

    def __init__(self, room, error):
        super().__init__()
        self.room, self.error, self.batches = room, error, []

    def forward(self, pixels):
        self.batches.append(len(pixels))
        if len(pixels) > self.room:
            raise self.error
        return pixels.flatten(1)


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB"),
        RuntimeError("CUDA error: out of memory"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
        RuntimeError("MPS backend out of memory (MPS allocated: 5.56 GB)"),
        RuntimeError("Invalid buffer size: 19.45 GB"),
    ],
)
def test_embedding_halves_its_batch_and_keeps_to_the_size_that_fits(error):
    network = SmallGpu(3, error)
    run = torch_pass(network, 1, CPU, "float32").run
    np.testing.assert_equal(run(PIXELS), PIXELS[:, :, 0, 0])
    assert network.batches == [11, 5, 2, 2, 2, 2, 2, 1]
    network.batches.clear()
    run(PIXELS[:4])
    assert network.batches == [2, 2]


def test_if_one_image_does_not_fit_the_advice_names_no_setting_of_training():
    run = torch_pass(SmallGpu(0, torch.OutOfMemoryError()), 1, CPU, "float32").run
    with pytest.raises(LabelsiftError, match="--device cpu") as raised, explaining_memory_errors():
        run(PIXELS)
    assert "batch_size" not in str(raised.value)


def test_another_error_is_neither_retried_nor_blamed_on_memory():
    network = SmallGpu(3, RuntimeError("shapes cannot be multiplied"))
    with pytest.raises(RuntimeError, match="shapes"), explaining_memory_errors():
        torch_pass(network, 1, CPU, "float32").run(PIXELS)
    assert network.batches == [11]


@pytest.mark.parametrize(
    ("device", "memory", "size", "place"),
    [
        (CUDA, 80, 19, CUDA),
        (CUDA, 80, 21, None),
        (CUDA, 3, 1, CPU),
        (MPS, 80, 2, MPS),
        (MPS, 80, 3, None),
        (MPS, 5, 2, CPU),
        (CPU, 80, 2, CPU),
        (CPU, 80, 3, None),
    ],
)
def test_a_cache_follows_the_size_of_the_gpu(device, memory, size, place, monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (memory * GIB, 100 * GIB))
    monkeypatch.setattr(torch.mps, "recommended_max_memory", lambda: memory * GIB)
    assert cache_device(size * GIB, device, host_limit=2 * GIB) == place

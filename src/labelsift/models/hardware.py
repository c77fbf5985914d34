"""Which device and number format suit this machine."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from labelsift.errors import LabelsiftError

UNSUPPORTED_GPU = "This PyTorch was not built for this GPU; pytorch.org names a build that is."
# Only CUDA's own allocator raises OutOfMemoryError. Its driver, cuBLAS and MPS raise these.
OUT_OF_MEMORY = re.compile(
    "CUDA error: out of memory|STATUS_ALLOC_FAILED|MPS backend out of memory|Invalid buffer size"
)


def choose_device(name: str = "auto") -> torch.device:
    available = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    if name == "auto":
        unsupported = available["cuda"] and not _has_kernels(
            _local_rank() % torch.cuda.device_count()
        )
        if unsupported:
            warnings.warn(f"{UNSUPPORTED_GPU} The CPU is used.", stacklevel=2)
        name = (
            "cpu" if unsupported else next(kind for kind, present in available.items() if present)
        )
    kind, _, number = name.lower().partition(":")
    if kind not in available or (number and not number.isdecimal()):
        raise LabelsiftError(f"Unknown device {name!r}. Use auto, cpu, cuda, cuda:N or mps.")
    if not available[kind]:
        raise LabelsiftError(f"PyTorch finds no {kind} device here. Use --device cpu.")
    if kind != "cuda":
        return torch.device(kind)
    if number and int(os.environ.get("LOCAL_WORLD_SIZE", "1")) > 1:
        raise LabelsiftError(
            f"Under torchrun, --device {name} would put every process on one GPU. Use --device "
            "cuda, and choose the GPUs with CUDA_VISIBLE_DEVICES."
        )
    index = int(number) if number else _local_rank()
    if index >= (count := torch.cuda.device_count()):
        raise LabelsiftError(f"There is no cuda:{index}; the last GPU here is cuda:{count - 1}.")
    if not _has_kernels(index):
        raise LabelsiftError(f"{UNSUPPORTED_GPU} Or use --device cpu.")
    return torch.device(kind, index)


def _local_rank() -> int:
    return int(os.environ.get("LOCAL_RANK", "0"))


def _has_kernels(index: int) -> bool:
    """Machine code (sm_) runs within its major version, and PTX (compute_) on any later card."""
    card = torch.cuda.get_device_capability(index)
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    return not built or any(  # AMD's builds name their cards otherwise
        (int(major), int(minor)) <= card and (kind == "compute" or int(major) == card[0])
        for kind, major, minor in built
    )


def is_out_of_memory(error: BaseException) -> bool:
    """Return whether a GPU has run out of memory."""
    return isinstance(error, torch.OutOfMemoryError) or (
        isinstance(error, RuntimeError) and OUT_OF_MEMORY.search(str(error)) is not None
    )


@contextmanager
def explaining_memory_errors(other_cure: str = "add --device cpu") -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise LabelsiftError(
            "The GPU is out of memory. Close what else uses it and run the same command again, "
            f"or {other_cure}."
        ) from error


def memory_format(device: torch.device) -> torch.memory_format:
    """On MPS, batch norm and pooling give wrong gradients with the channels last."""
    return torch.contiguous_format if device.type == "mps" else torch.channels_last


def has_fast_bfloat16(device: torch.device) -> bool:
    """Return whether bfloat16 is native. Emulated, it is several times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    supported = getattr(torch.cpu, "_is_avx512_bf16_supported", None)  # private, so it may go
    return device.type == "cpu" and supported is not None and supported()


def has_matrix_unit() -> bool:
    """Return whether the CPU has Intel's AMX."""
    supported = getattr(torch.cpu, "_is_amx_tile_supported", None)  # private, so it may go
    return supported is not None and supported()

"""The state of a run after an epoch, in one safetensors file."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import nn

from labelsift.errors import LabelsiftError
from labelsift.files import write_atomically
from labelsift.models.hardware import is_out_of_memory


def write_checkpoint(
    path: Path, model: nn.Module, optimizer: torch.optim.Optimizer, notes: dict[str, Any]
) -> None:
    tensors = {f"model/{name}": value for name, value in model.state_dict().items()}
    for index, state in optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer/{index}/{name}": value for name, value in state.items()}
    packed = {name: value.cpu().contiguous() for name, value in tensors.items()}
    write_atomically(path, save(packed, {"notes": json.dumps(notes)}))


def read_checkpoint(
    path: Path, model: nn.Module, optimizer: torch.optim.Optimizer
) -> dict[str, Any]:
    """Restore `model` and `optimizer`, and return the `notes` that were stored with them."""
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    weights: dict[str, torch.Tensor] = {}
    states: dict[int, dict[str, torch.Tensor]] = {}
    try:
        with safe_open(path, "pt") as file:
            notes = json.loads((file.metadata() or {})["notes"])
            for key in file.keys():  # noqa: SIM118 (not a dict)
                owner, _, name = key.partition("/")
                value = file.get_tensor(key)
                if owner == "model":
                    weights[name] = value
                    continue
                index, _, name = name.partition("/")
                if value.ndim:  # a fused optimiser needs the memory layout of the parameter
                    value = torch.empty_like(parameters[int(index)]).copy_(value)
                states.setdefault(int(index), {})[name] = value.clone()
        model.load_state_dict(weights)
        optimizer.load_state_dict({**optimizer.state_dict(), "state": states})
    except (OSError, SafetensorError, LookupError, ValueError, RuntimeError) as error:
        if is_out_of_memory(error):  # no fault of the file
            raise
        raise LabelsiftError(
            f"The checkpoint {path} is damaged or belongs to another run. "
            "Add --overwrite to start again."
        ) from error
    return notes

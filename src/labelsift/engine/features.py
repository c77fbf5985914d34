"""The features that a trained network gives to any inputs."""

import numpy as np
import torch
from torch import Tensor, nn

from labelsift.engine.loop import NetworkInputs
from labelsift.engine.plan import Plan


@torch.no_grad()
def learned_features(
    body: nn.Module, inputs: NetworkInputs, plan: Plan, device: torch.device
) -> Tensor:
    body.eval()
    if not isinstance(inputs, np.ndarray):
        batches = inputs.batches(torch.arange(len(inputs)).split(plan.batch_size), device)
    else:
        batches = (batch.to(device) for batch in torch.from_numpy(inputs).split(plan.batch_size))
    with torch.autocast(device.type, plan.dtype, enabled=plan.dtype != torch.float32):
        return torch.cat([body(batch).float() for batch in batches])

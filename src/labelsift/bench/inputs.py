"""What a network reads: pixels, or the features of a frozen backbone."""

import numpy as np
import torch
from torch import Tensor, nn

from labelsift.bench.task import Part
from labelsift.config import Settings
from labelsift.engine.embedder import Embedder
from labelsift.engine.loop import NetworkInputs
from labelsift.engine.plan import Plan
from labelsift.errors import LabelsiftError


def frozen_features(
    parts: list[Part], settings: Settings, device: torch.device
) -> list[np.ndarray]:
    embedder, features = Embedder.of(settings, device), []
    for part in parts:
        embedded = embedder.alone(part.store, part.paths)
        for path, reason in embedded.unreadable.items():
            raise LabelsiftError(f"{path} can no longer be read ({reason}). Put it back.")
        features.append(embedded.features)
    return features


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

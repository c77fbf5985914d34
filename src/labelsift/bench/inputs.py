"""What a network reads: pixels, or the features of a frozen backbone."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from labelsift.bench.cell import backbone_spec
from labelsift.bench.task import Part
from labelsift.config import Settings
from labelsift.engine.images import TrainingImages
from labelsift.engine.loop import Inputs
from labelsift.engine.plan import Plan
from labelsift.errors import LabelsiftError
from labelsift.models.embedding import embed
from labelsift.models.network import Network
from labelsift.models.passes import backbone_pass, choose_precision, feature_cache


def frozen_features(
    parts: list[Part], settings: Settings, device: torch.device
) -> list[np.ndarray]:
    spec = backbone_spec(settings.backbone, settings.image_size)
    precision = choose_precision(spec, device, settings.precision)
    make_pass = cache(lambda: backbone_pass(spec, device, precision))
    kept = None if spec.library == "pixels" else feature_cache(spec, precision)
    features = []
    for part in parts:
        embedded = embed(part.store, part.paths, spec.preprocessing, make_pass, kept)
        for path, reason in embedded.unreadable.items():
            raise LabelsiftError(f"{path} can no longer be read ({reason}). Put it back.")
        features.append(embedded.features)
    return features


@torch.no_grad()
def learned_features(network: Network, inputs: Inputs, plan: Plan, device: torch.device) -> Tensor:
    network.eval()
    if isinstance(inputs, TrainingImages):
        batches = inputs.batches(torch.arange(len(inputs)).split(plan.batch_size), device)
    else:
        batches = (batch.to(device) for batch in torch.from_numpy(inputs).split(plan.batch_size))
    with torch.autocast(device.type, plan.dtype, enabled=plan.dtype != torch.float32):
        return torch.cat([network.body(batch).float() for batch in batches])

"""The features of a frozen backbone, for the parts of a task."""

import numpy as np
import torch

from labelsift.bench.task import Part
from labelsift.config import Settings
from labelsift.engine.embedder import Embedder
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

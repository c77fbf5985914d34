"""Scores a network after each epoch. Nothing that it sees goes back into training."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.decomposition import PCA
from torch import nn

from labelsift.bench import scores
from labelsift.bench.cell import Cell
from labelsift.bench.task import Part
from labelsift.engine.features import learned_features
from labelsift.engine.learner import Learner
from labelsift.engine.loop import NetworkInputs
from labelsift.engine.plan import make_plan
from labelsift.files import write_atomically
from labelsift.models.network import Network

POINTS = 300  # images whose features are kept
VIEWS = 4  # how many times in a run they are kept


class Watcher:
    """`parts` and `inputs` are the training, held-out and test images, in this order."""

    def __init__(
        self,
        cell: Cell,
        parts: list[Part],
        inputs: list[NetworkInputs],
        device: torch.device,
        file: Path,
    ) -> None:
        self._cell, self._parts, self._inputs, self._device = cell, parts, inputs, device
        self._plan, self._file = make_plan(cell.settings, len(inputs[0]), device), file
        # Kept on disk, so that a cell that resumes still knows its earlier epochs.
        self.observed: dict[str, list[dict[str, Any]]] = (
            json.loads(file.read_bytes())
            if file.exists()
            else {"curve": [], "detections": [], "features": []}
        )

    def __call__(self, epoch: int, learner: Learner) -> None:
        with torch.no_grad():
            pairs = zip(learner.methods, learner.snapshots, strict=True)
            heads = [method.predictor(snapshot) for method, snapshot in pairs]
        # Only the best epoch and the last are reported, and the test set is slow to pass.
        earlier = [point["held_out"] for point in self.observed["curve"]]
        to_beat = max(earlier, default=None) if epoch < self._plan.epochs else None
        point = {"epoch": epoch, **self.score(learner.network, heads, to_beat)}
        if (mask := learner.methods[0].flagged) is not None and mask.any():
            flagged = mask.cpu().numpy()
            point |= scores.detection(flagged, self._cell.task.noisy)
            self._note_detection(epoch, flagged)
        self.observed["curve"].append(point)
        if self._cell.spec.keep_features and epoch in np.linspace(1, self._plan.epochs, VIEWS) // 1:
            self._note_features(epoch, learner.snapshots[0].features().cpu().numpy())
        write_atomically(self._file, json.dumps(self.observed).encode())

    @torch.no_grad()
    def score(
        self, network: Network, heads: Iterable[nn.Module], to_beat: float | None = None
    ) -> scores.Percentages:
        """Score the held-out images, and the test images too if that score is above `to_beat`."""

        def outputs(inputs: NetworkInputs) -> list[torch.Tensor]:
            features = learned_features(network.body, inputs, self._plan, self._device)
            return [head(features) for head in heads]

        scored = scores.on_held_out(outputs(self._inputs[1]), self._parts[1])
        if to_beat is None or scored["held_out"] > to_beat:
            scored |= scores.on_test(outputs(self._inputs[2]), self._parts[2])
        return scored

    def _note_detection(self, epoch: int, flagged: np.ndarray) -> None:
        labels, noisy = self._parts[0].labels[:, 0], self._cell.task.noisy
        by_class = [
            scores.percent(noisy[flagged & (labels == label)]) for label in range(labels.max() + 1)
        ]
        detections = self.observed["detections"]
        if not detections or detections[-1]["precision_by_class"] != by_class:
            overall = scores.detection(flagged, noisy)
            detections.append({"epoch": epoch, **overall, "precision_by_class": by_class})

    def _note_features(self, epoch: int, features: np.ndarray) -> None:
        points = features.astype(float)
        if points.shape[1] > 2:
            points = PCA(2, random_state=0).fit_transform(points)
        rows = np.random.default_rng(0).permutation(len(points))[:POINTS]
        self.observed["features"].append(
            {
                "epoch": epoch,
                "points": points[rows].round(2).tolist(),
                "labels": self._parts[0].labels[rows, 0].tolist(),
                "noisy": self._cell.task.noisy[rows].astype(int).tolist(),
            }
        )

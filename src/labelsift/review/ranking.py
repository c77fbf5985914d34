"""The order of the queue: by doubt, by the time of the decision, by likeness, or by words."""

from functools import cached_property
from typing import Any

import numpy as np

from labelsift.audit.sphere import Sphere, blocks
from labelsift.errors import LabelsiftError
from labelsift.models.backbones import BackboneSpec
from labelsift.models.image_text import TextTower
from labelsift.review.messages import Queue
from labelsift.review.worklist import Worklist
from labelsift.runs.reviewed import ReviewedRun


class Ranking:
    def __init__(self, reviewed: ReviewedRun, worklist: Worklist) -> None:
        self._reviewed, self._worklist = reviewed, worklist
        self._names_model = reviewed.stored.record.model.get("names")
        self.has_features, self.has_names = reviewed.run.has("arrays"), bool(self._names_model)

    def ordered(self, wanted: Queue) -> np.ndarray:
        rows, samples = self._worklist.matching(wanted), self._worklist.samples
        if wanted.like is not None or wanted.words.strip():
            keys = -self._similarity(wanted)[samples["image"].to_numpy()[rows].astype(int)]
        elif wanted.order == "recent":
            keys = -samples["decision_order"].to_numpy()[rows]
        else:
            keys = samples["queue_position"].to_numpy()[rows]
        return rows[np.argsort(keys, kind="stable")]

    def _similarity(self, wanted: Queue) -> np.ndarray:
        """Return how similar each training image is to the example or the words."""
        training = self._worklist.rows_of(wanted.attribute)
        if wanted.split != "train" or (wanted.like is not None and wanted.like not in training):
            raise LabelsiftError("Only training images can be searched by likeness or by words.")
        if wanted.like is not None:
            image = int(self._worklist.samples["image"].iloc[wanted.like])
            return self._sphere.products(self._sphere[np.array([image])][0])
        if not self.has_names:
            raise LabelsiftError("A search by words needs a run that was fitted with --names.")
        tower, images = self._text
        (vector,) = tower.embed([f"{wanted.words.strip()}."]).vectors
        return np.concatenate([images[rows] @ vector for rows in blocks(np.arange(len(images)))])

    @cached_property
    def _sphere(self) -> Sphere:
        return Sphere.of(self._reviewed.features)

    @cached_property
    def _text(self) -> tuple[TextTower, np.ndarray]:
        described: Any = self._names_model
        tower = TextTower(BackboneSpec.from_json(described))
        return tower, self._reviewed.run.array("image_text").astype(np.float32)

"""A run's classifier and backbone, loaded once and kept for many calls."""

from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from labelsift.audit.config import Config
from labelsift.data import Dataset
from labelsift.data.user_features import as_matrix, as_probabilities
from labelsift.engine.embedder import Embedder
from labelsift.errors import LabelsiftError
from labelsift.inference.classifier import Classifier
from labelsift.inference.merging import merged_arrays
from labelsift.inference.new_images import embed_items, embed_readable
from labelsift.inference.small_view import SmallView
from labelsift.models.backbones import BackboneSpec
from labelsift.models.embedding import Embedded
from labelsift.models.hardware import choose_device
from labelsift.models.passes import backbone_pass, matching_precision
from labelsift.runs.folder import RECORD, WEIGHTS, RunFolder, stamp_of
from labelsift.runs.history.naming import Naming, refuse_undone_edits
from labelsift.targets.models import CLASS_ARRAYS

FEW_IMAGES = 8  # up to here, searching the cache would take longer than embedding


class LoadedModel:
    """`classes` and `classifier` follow the class edits that were made since the fit."""

    def __init__(self, run: RunFolder, device: str) -> None:
        self._run, self._key = run, (run.stamp(), device)
        self._decisions_stamp = stamp_of(run.log.file)
        self.namings = run.namings()
        refuse_undone_edits(self.namings)
        self.record, self.device = run.record(), choose_device(device)
        self.record.require_final(run.path)
        self.target = run.target()
        self.classifier = run.read(RECORD, lambda _: self._untrained())
        run.read(WEIGHTS, lambda file: self.classifier.load(file.read_bytes()))
        self.classes, self._class_maps = {}, {}
        for place, (attribute, naming) in enumerate(self.namings.items()):
            class_map = naming.class_map
            self.classes[attribute] = class_map.classes
            if not class_map.keeps_numbers:
                self._class_maps[str(place)] = class_map
                self.classifier.edit_classes(place, class_map)
        self.classifier.to(self.device)

    def array(self, name: str) -> np.ndarray:
        """Return one of the run's arrays that `new_samples` needs, for the current classes."""
        place, _, kind = name.partition(".")
        if place not in self._class_maps:
            return self._run.array(name)
        fitted = {kind: self._run.array(f"{place}.{kind}") for kind in CLASS_ARRAYS}
        return merged_arrays(self._class_maps[place], fitted)[kind]

    @property
    def audit_config(self) -> Config:
        """The settings that the run was audited with, which may not be this release's defaults."""
        return self._run.read(
            RECORD, lambda _: TypeAdapter(Config).validate_python(self.record.audit)
        )

    def _untrained(self) -> Classifier:
        classifier = Classifier.described_by(self.record.model)
        counts = [len(names) for names in self.record.classes.values()]
        if counts != self.target.model.class_counts(classifier.shapes):
            raise ValueError("the classes are not those of the model")
        return classifier

    def is_current(self, device: str) -> bool:
        if self._key != (self._run.stamp(), device):
            return False
        if (stamp := stamp_of(self._run.log.file)) != self._decisions_stamp:
            now = _edits(self._run.namings()), self._run.target()
            if now != (_edits(self.namings), self.target):
                return False
            self._decisions_stamp = stamp
        return True

    @cached_property
    def spec(self) -> BackboneSpec:
        if "given" in self.record.model:
            raise LabelsiftError(
                "This run was fitted on features of your own, and has no backbone to read images. "
                "Give `features` to `Run.predict` or `Run.check`, or fit again without them."
            )
        return self._run.read(
            RECORD, lambda _: BackboneSpec.from_json(self.record.model["backbone"])
        )

    @cached_property
    def _small_view(self) -> SmallView | None:
        if not (described := self.record.model.get("small_view")):
            return None
        return self._run.read(RECORD, lambda _: SmallView.described_by(described, self._run.array))

    @cached_property
    def _full_size(self) -> tuple[Embedder, Embedder]:
        if self.classifier.network and self.classifier.on_pixels:
            return (Embedder.trained(self.classifier.network, self.device),) * 2
        return self.embedders(self.spec)

    @cached_property
    def _first_pass(self) -> tuple[Embedder, Embedder]:
        if not (view := self._small_view):
            return self._full_size
        many, few = self.embedders(self.spec.at_size(view.image_size))
        return many.followed_by(self._full_size[0], view.doubtful_share), few

    def embedders(self, spec: BackboneSpec) -> tuple[Embedder, Embedder]:
        """Return one for many images, and one for a few."""
        precision = matching_precision(self.record.model.get("precision", ""), self.device)
        many = Embedder.frozen(spec, self.device, precision)
        alone = cache(partial(backbone_pass, spec, self.device, precision, few_images=True))
        return many, replace(many, make_pass=alone, cache=None)

    def embed(self, images: Dataset) -> tuple[Dataset, Embedded]:
        """Return the readable images, and the features that the classifier reads."""
        few = len(images) <= FEW_IMAGES
        images, embedded = embed_readable(images, self._first_pass[few])
        if view := self._small_view:
            embedded = view.second_pass(images, embedded, self.classifier, self._full_size[few])
        return images, embedded

    def embed_in_memory(self, items: list[Any]) -> np.ndarray:
        features = embed_items(items, np.arange(len(items)), self._first_pass[1])
        if view := self._small_view:
            at_full_size = partial(embed_items, items, embedder=self._full_size[1])
            return view.completed(features, self.classifier, at_full_size)
        return features

    def given_features(self, features: Any, rows: int | None) -> np.ndarray:
        """Check features of the kind that the run was fitted on."""
        if self.record.model.get("given") == "pred_probs":
            (classes,) = self.record.classes.values()
            return np.sqrt(as_probabilities(features, "features", rows, classes))
        matrix, network = as_matrix(features, "features", rows), self.classifier.network
        width = self.classifier.shapes[0]["n_features"]
        if network and not self.classifier.on_pixels:
            width = network.architecture["input_size"]
        if matrix.shape[1] != width:
            raise LabelsiftError(
                f"`features` has {matrix.shape[1]:,} columns, and the run was fitted on {width:,}."
            )
        return matrix


def _edits(namings: dict[str, Naming]) -> list[tuple[object, ...]]:
    return [(naming.spellings(), naming.since_fit, naming.parted) for naming in namings.values()]

"""A run's classifier and backbone, loaded once and kept for many calls."""

import os
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps
from pydantic import TypeAdapter

from labelsift.audit.config import Config
from labelsift.data import Dataset, ImageStore, UnreadableImage
from labelsift.data.decode import to_rgb
from labelsift.data.pytorch import picture_of
from labelsift.data.user_features import as_matrix, as_probabilities
from labelsift.data.wording import count, some
from labelsift.engine.embedder import Embedder
from labelsift.errors import LabelsiftError
from labelsift.inference.classifier import Classifier
from labelsift.inference.merging import CLASS_ARRAYS, merged_arrays
from labelsift.models.backbones import BackboneSpec
from labelsift.models.embedding import Embedded
from labelsift.models.hardware import choose_device
from labelsift.models.passes import backbone_pass, matching_precision
from labelsift.progress import say
from labelsift.runs.class_edits import ClassEdits, ClassMap
from labelsift.runs.folder import RECORD, WEIGHTS, RunFolder, stamp_of

SKIPPED_NAMED = 10
FEW_IMAGES = 8  # up to here, searching the cache would take longer than embedding


def is_path(item: object) -> bool:
    return isinstance(item, str | os.PathLike)


class LoadedModel:
    """`classes` and `classifier` follow the class edits that were made since the fit."""

    def __init__(self, run: RunFolder, device: str) -> None:
        self._run, self._key = run, (run.stamp(), device)
        self._decisions_stamp = stamp_of(run.decisions().file)
        self.edits = ClassEdits.of(run, run.decisions().log())
        self.edits.refuse_undone()
        self.record, self._device = run.record(), choose_device(device)
        self.classifier = run.read(RECORD, lambda _: self._untrained())
        run.read(WEIGHTS, lambda file: self.classifier.load(file.read_bytes()))
        self.classes, self._class_maps = {}, {}
        for place, (attribute, names) in enumerate(self.record.classes.items()):
            class_map = ClassMap.of(self.edits.pending, attribute, names)
            self.classes[attribute] = class_map.classes
            if not class_map.keeps_numbers:
                self._class_maps[str(place)] = class_map
                self.classifier.edit_classes(place, class_map)
        self.classifier.to(self._device)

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
        if counts != [shape["n_classes"] for shape in classifier.shapes]:
            raise ValueError("the classes are not those of the model")
        return classifier

    def is_current(self, device: str) -> bool:
        if self._key != (self._run.stamp(), device):
            return False
        if (stamp := stamp_of(self._run.decisions().file)) != self._decisions_stamp:
            if ClassEdits.of(self._run, self._run.decisions().log()) != self.edits:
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
    def _embedders(self) -> tuple[Embedder, Embedder]:
        """One for many images, and one for a few."""
        if self.classifier.network and self.classifier.on_pixels:
            return (Embedder.trained(self.classifier.network, self._device),) * 2
        precision = matching_precision(self.record.model.get("precision", ""), self._device)
        many = Embedder.frozen(self.spec, self._device, precision)
        alone = cache(partial(backbone_pass, self.spec, self._device, precision, few_images=True))
        return many, replace(many, make_pass=alone, cache=None)

    def embed(self, images: Dataset, embedder: Embedder | None = None) -> tuple[Dataset, Embedded]:
        """Return the readable images, and their features. The others are named on stderr."""
        embedder = embedder or self._embedders[len(images) <= FEW_IMAGES]
        embedded = embedder.alone(images.store, images.paths)
        images = images.without(embedded.unreadable)
        if not len(images):
            reasons = some([f"{path}: {reason}" for path, reason in images.skipped], 3)
            raise LabelsiftError(
                f"None of the images can be read: {reasons}. Give whole image files."
            )
        for path, reason in images.skipped[:SKIPPED_NAMED]:
            say(f"Skipped {path}: {reason}")
        if len(images.skipped) > SKIPPED_NAMED:
            say(f"Skipped {count(len(images.skipped), 'file')} in all.")
        return images, embedded

    def embed_in_memory(self, items: list[Any]) -> np.ndarray:
        embedder, parts = self._embedders[1], []
        steps, network = embedder.preprocessing, embedder.make_pass()
        for start in range(0, len(items), network.batch_size):
            batch = enumerate(items[start : start + network.batch_size], start)
            pixels = [steps.pixels(self._picture(item, place)) for place, item in batch]
            parts.append(network.run(np.array(pixels)))
        return np.concatenate(parts)

    def _picture(self, item: Any, place: int) -> Image.Image:
        steps = self._embedders[1].preprocessing
        try:
            if is_path(item):
                item = ImageStore(Path()).read(os.fspath(item))
            if isinstance(item, bytes | bytearray):
                return steps.decode(bytes(item))
            if getattr(item, "dtype", None) == np.uint16 and item.ndim == 2:
                item = Image.fromarray(item)
            if isinstance(item, Image.Image):
                return to_rgb(ImageOps.exif_transpose(item), steps.white_level, steps.decoding)
        except (UnreadableImage, OSError, ValueError) as error:
            raise LabelsiftError(f"Image {place} cannot be read: {error}.") from error
        return picture_of(item, f"Image {place}, a {type(item).__name__},")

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

"""Passing a set of images through a network, shared among the processes of torchrun."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import numpy as np
import torch

from labelsift.config import Settings
from labelsift.config.modes import MODES
from labelsift.data import Dataset, ImageStore, UnreadableImage, kinds
from labelsift.data.decode import decode
from labelsift.data.depth import common_white_level
from labelsift.data.remote.urls import url_of
from labelsift.engine import distributed
from labelsift.errors import LabelsiftError
from labelsift.models.backbones import BackboneSpec, resolve
from labelsift.models.cache import Cache
from labelsift.models.embedding import Embedded, embed
from labelsift.models.network import Network, preprocessing_for
from labelsift.models.passes import (
    Pass,
    backbone_pass,
    choose_precision,
    feature_cache,
    matching_precision,
    torch_pass,
)
from labelsift.models.preprocessing import Preprocessing

SAMPLED = 64


@dataclass(frozen=True)
class Embedder:
    preprocessing: Preprocessing
    make_pass: Callable[[], Pass]
    cache: Cache | None
    task: str = "Embedding"
    # What `predict` needs to embed new images.
    backbone: dict[str, Any] = field(default_factory=dict)
    later_work: float = 0  # of a pass to follow, as a multiple of this one's

    @classmethod
    def of(
        cls, settings: Settings, device: torch.device, white_level: float | None = None
    ) -> "Embedder":
        """Return the pretrained backbone. From scratch, only check that images can be read."""
        mode = MODES[settings.mode]
        if not mode.pretrained:
            return cls.checking(preprocessing_for(settings, white_level))
        spec = resolve(settings.first_backbone, settings.image_size).seeing(
            settings.resize, white_level
        )
        embedder = cls.of_spec(spec, device, settings.precision)
        # A fine-tuned run stores its network, and embeds new images with that.
        return replace(embedder, backbone={}) if mode.trains_backbone else embedder

    @classmethod
    def of_spec(cls, spec: BackboneSpec, device: torch.device, wanted: str) -> "Embedder":
        return cls.frozen(
            spec, device, distributed.on_first(lambda: choose_precision(spec, device, wanted))
        )

    @classmethod
    def frozen(cls, spec: BackboneSpec, device: torch.device, precision: str) -> "Embedder":
        cached = None if spec.library == "pixels" else feature_cache(spec, precision)
        make_pass = cache(partial(backbone_pass, spec, device, precision))
        described = {"backbone": spec.to_json(), "precision": precision}
        return cls(spec.preprocessing, make_pass, cached, backbone=described)

    @classmethod
    def trained(cls, network: Network, device: torch.device) -> "Embedder":
        assert network.preprocessing
        size, wanted = network.preprocessing.size, network.architecture.get("precision", "float32")
        precision = matching_precision("bfloat16" if wanted == "auto" else wanted, device)
        run = cache(partial(torch_pass, network.body, size, device, precision))
        return cls(network.preprocessing, run, None)

    @classmethod
    def checking(cls, preprocessing: Preprocessing) -> "Embedder":
        """Return an embedder without features, to find unreadable images before training."""
        no_features = Pass(lambda pixels: np.empty((len(pixels), 0), np.float32), 64, True)
        return cls(preprocessing, lambda: no_features, None, "Checking")

    def followed_by(self, second: "Embedder", share: float) -> "Embedder":
        """Count, in the time left, that a `share` of the images will pass through `second` too."""
        cost = (second.preprocessing.size / self.preprocessing.size) ** 2
        return replace(self, later_work=share * cost)

    def alone(self, store: ImageStore, paths: list[str], noun: str = "images") -> Embedded:
        task = f"{self.task} {noun}"
        steps, later_work = self.preprocessing, self.later_work
        return embed(store, paths, steps, self.make_pass, self.cache, task, later_work)

    def together(
        self, images: Dataset, noun: str = "images", rows: np.ndarray | None = None
    ) -> Embedded:
        """Embed the images, or those numbered `rows`. Each process does a part, and gets all."""
        paths = images.paths if rows is None else [images.paths[row] for row in rows]
        share = -(-len(paths) // distributed.world_size())
        paths = paths[distributed.rank() * share :][:share]

        def embed_share() -> Embedded:
            root = images.store.root
            if distributed.rank() and not url_of(root) and not root.is_dir():
                raise LabelsiftError(
                    f"The machine of rank {distributed.rank()} has no folder {root}. Put the "
                    "images on a file system that all machines share, or in a bucket."
                )
            return self.alone(images.store, paths, noun)

        return Embedded.joined(distributed.on_each(embed_share))


def white_level_of(images: Dataset) -> float | None:
    """Return one scale for the set's pictures of more than 8 bits, from a sample of the files."""
    levels = []
    never_more = (".jpg", ".jpeg", ".webp")
    sample = images.paths[:: len(images) // SAMPLED + 1]
    images.store.fetch(sample := [p for p in sample if kinds.suffix(p) not in never_more])
    for path in sample:
        with suppress(UnreadableImage):
            levels.append(decode(images.store.read(path)).info["white_level"])
    return common_white_level(levels)

"""The embed stage of a fit: one pass of every image through the backbone."""

from dataclasses import dataclass, replace

import torch

from labelsift.config import Settings
from labelsift.engine.embedder import Embedder, white_level_of
from labelsift.models.backbones import resolve
from labelsift.models.embedding import Embedded
from labelsift.pipeline.inputs import Splits, datasets_of
from labelsift.pipeline.two_passes import TwoPasses, plan_two_passes
from labelsift.runs.record import Record


@dataclass(frozen=True)
class FirstPass:
    by_split: dict[str, Embedded]  # without features where a network is to learn from scratch
    full: Embedder  # at full size
    two_passes: TwoPasses | None  # if set, the features are those of its small view

    @property
    def embedder(self) -> Embedder:
        """The one that made this pass."""
        return self.two_passes.small if self.two_passes else self.full


def embed_splits(
    splits: Splits, settings: Settings, device: torch.device, earlier: Record | None = None
) -> FirstPass:
    """Embed every split. An `earlier` fit of these paths and labels gives the size to begin at."""
    full = _embedder(splits, settings, device)
    if earlier and earlier.model.get("backbone", {}).get("name") == settings.names_model:
        earlier = None  # it has changed its backbone, and kept no record of the first one's size
    plan = FirstPass({}, full, plan_two_passes(splits, settings, full, device, earlier))
    by_split = {
        split: plan.embedder.together(images, "images" if split == "train" else f"{split} images")
        for split, images in datasets_of(splits).items()
        if images
    }
    return replace(plan, by_split=by_split)


def _embedder(splits: Splits, settings: Settings, device: torch.device) -> Embedder:
    white_level = white_level_of(splits.train)
    if splits.user_features is None:
        return Embedder.of(settings, device, white_level)
    checking = Embedder.checking(resolve("pixels", 128).preprocessing.seeing(None, white_level))
    return replace(checking, backbone={"given": splits.user_features.source})

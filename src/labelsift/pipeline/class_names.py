"""Reading the class names with an image-text model, for `--names`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from labelsift.audit.names import Names
from labelsift.config import Settings
from labelsift.data.descriptions import as_words
from labelsift.engine.embedder import Embedder
from labelsift.errors import LabelsiftError
from labelsift.models.backbones import BackboneSpec, resolve
from labelsift.models.image_text import TextTower, has_text_tower
from labelsift.pipeline.inputs import Splits

# What a web search returns besides photos of the thing itself.
JUNK = (
    *("a drawing", "a cartoon", "a painting", "a logo", "a map", "a page of text", "a diagram"),
    *("a screenshot", "a poster", "product packaging", "a cooked dish", "a drink", "a toy"),
    *("a person", "a book cover", "a building", "a landscape", "clothing"),
)


def junk_phrases(settings: Settings) -> list[str]:
    return [*settings.exclude, *JUNK]


def class_phrase(name: str, descriptions: dict[str, str]) -> str:
    words = descriptions.get(name, "").rstrip(".") or as_words(name)
    return f"{words}." if "photo of" in words.lower() else f"a photo of {words}."


@dataclass(frozen=True)
class NameReader:
    spec: BackboneSpec
    embedder: Embedder | None  # None where the backbone is this model, and serves for both
    settings: Settings

    @classmethod
    def of(cls, settings: Settings, backbone: Embedder, device: torch.device) -> "NameReader":
        """Find the model, and refuse one without a text tower. Nothing is embedded yet."""
        if not all(phrase.strip() for phrase in settings.exclude):
            raise LabelsiftError("--exclude is empty. Give a phrase, such as 'a cooked dish'.")
        if "backbone" in backbone.backbone:
            spec = BackboneSpec.from_json(backbone.backbone["backbone"])
            if has_text_tower(spec) and settings.names_model in (
                Settings.names_model,
                settings.backbone,
            ):
                return cls(spec, None, settings)
        spec = resolve(settings.names_model)
        TextTower(spec)
        spec = spec.seeing(settings.resize, backbone.preprocessing.white_level)
        return cls(spec, Embedder.of_spec(spec, device, settings.precision), settings)

    def read(self, splits: Splits, features: np.ndarray) -> list[Names]:
        """Return each attribute's cue. `features` are the backbone's."""
        junk = [f"{phrase.rstrip('.')}." for phrase in junk_phrases(self.settings)]
        classes = [name for attribute in splits.attributes for name in attribute.classes]
        phrases = junk + [class_phrase(name, splits.descriptions) for name in classes]
        text = TextTower(self.spec).embed(phrases)
        if self.embedder:
            embedded = self.embedder.together(splits.train, "images for the names")
            if embedded.unreadable:
                path, reason = next(iter(embedded.unreadable.items()))
                raise LabelsiftError(f"{path} can no longer be read ({reason}). Fit again.")
            features = embedded.features
        ends = np.cumsum([len(junk), *(len(own.classes) for own in splits.attributes)])
        of_junk, *of_classes = np.split(text.vectors, ends[:-1])
        images = text.directions(features)
        return [Names(images, own, of_junk, len(self.settings.exclude)) for own in of_classes]


def check_settings(settings: Settings) -> None:
    """Refuse bad settings for the names before any image is embedded."""
    if not all(phrase.strip() for phrase in settings.exclude):
        raise LabelsiftError("--exclude is empty. Give a phrase, such as 'a cooked dish'.")


def read_class_names(
    splits: Splits,
    features: np.ndarray,
    settings: Settings,
    backbone: Embedder,
    device: torch.device,
) -> tuple[list[Names | None] | None, dict[str, Any] | None]:
    """Return each attribute's evidence from its class names, and the model that read them."""
    if not settings.names:
        return None, None
    reader = NameReader.of(settings, backbone, device)
    return [*reader.read(splits, features)], reader.spec.to_json()

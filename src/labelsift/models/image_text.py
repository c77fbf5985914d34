"""The text half of SigLIP and CLIP. Their image half is a backbone like any other."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch

from labelsift.errors import LabelsiftError
from labelsift.models import hub
from labelsift.models.backbones import BackboneSpec
from labelsift.models.cache import Cache
from labelsift.models.encoders import load_pretrained, quiet_transformers
from labelsift.progress import track

FAMILIES = ("siglip", "clip")
PHRASES_PER_BATCH = 32
TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json")
CACHED = ("vectors", "projection")


def has_text_tower(spec: BackboneSpec) -> bool:
    return spec.config.get("model_type") in FAMILIES


@dataclass(frozen=True)
class PhraseVectors:
    vectors: np.ndarray  # (phrases, d), as long as the model's logit scale
    projection: np.ndarray  # (d, features): CLIP's last layer for images; empty for SigLIP

    def directions(self, features: np.ndarray) -> np.ndarray:
        """Return unit vectors of images, whose products with `vectors` are logits."""
        embedded = features @ self.projection.T if self.projection.size else features
        return embedded / np.linalg.norm(embedded, axis=1, keepdims=True).clip(1e-12)


class TextTower:
    """Embeds phrases on the CPU. The model is loaded only for a set that is not cached."""

    def __init__(self, spec: BackboneSpec) -> None:
        if not has_text_tower(spec):
            raise LabelsiftError(
                f"{spec.name!r} has no text tower that can read class names. Set names_model to "
                "a SigLIP or CLIP model of fixed image size, or leave it out."
            )
        self._spec, self._cache = spec, Cache("phrases", spec.name, spec.revision)

    def embed(self, phrases: Sequence[str]) -> PhraseVectors:
        entry = hashlib.sha256(json.dumps(list(phrases)).encode()).hexdigest()[:32]
        if (cached := self._cache.read(entry, *CACHED)) is None:
            cached = self._computed(phrases)
            self._cache.write(entry, **dict(zip(CACHED, cached, strict=True)))
        return PhraseVectors(*cached)

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        from transformers import AutoTokenizer

        spec = self._spec
        spec.check_weights()
        revision = None if spec.is_folder else spec.revision
        with hub.explaining_load_errors(spec.name), quiet_transformers():
            source = hub.source_of(spec.name, revision, *TOKENIZER_FILES)
            tokenizer = AutoTokenizer.from_pretrained(source, revision=revision)
            return tokenizer, load_pretrained(spec.name, revision, spec.config).eval()

    @torch.no_grad()
    def _computed(self, phrases: Sequence[str]) -> list[np.ndarray]:
        (tokenizer, model), parts = self._loaded, []
        length = model.config.text_config.max_position_embeddings
        with track("Reading names", len(phrases)) as advance:
            for start in range(0, len(phrases), PHRASES_PER_BATCH):
                # SigLIP was trained on lower case, padded to full length, with no attention mask.
                batch = [phrase.lower() for phrase in phrases[start : start + PHRASES_PER_BATCH]]
                tokens = tokenizer(
                    batch, padding="max_length", max_length=length, truncation=True
                ).input_ids
                parts.append(model.get_text_features(torch.tensor(tokens)).pooler_output)
                advance(len(batch))
        vectors = torch.nn.functional.normalize(torch.cat(parts)) * model.logit_scale.exp()
        projection = getattr(model, "visual_projection", None)
        weights = torch.zeros(0, 0) if projection is None else projection.weight
        return [vectors.numpy(), weights.detach().numpy().copy()]

"""From a backbone's name to all that is needed to run it again, here or elsewhere."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from labelsift.errors import LabelsiftError
from labelsift.models import hub
from labelsift.models.encoders import Encoder, PixelEncoder, TimmEncoder, TransformersEncoder
from labelsift.models.image_sizes import check_image_size
from labelsift.models.preprocessing import Preprocessing
from labelsift.models.processors import processor_steps

PIXELS_SIZE = 16


@dataclass(frozen=True)
class BackboneSpec:
    name: str
    library: Literal["pixels", "timm", "transformers"]
    preprocessing: Preprocessing
    revision: str | None = None  # a hub commit, or a digest of a folder's weights
    config: dict[str, Any] = field(default_factory=dict)
    mean_pooling: bool = False  # where there is no class token; else the first token is taken

    def seeing(self, resize: str | None, white_level: float | None) -> "BackboneSpec":
        return replace(self, preprocessing=self.preprocessing.seeing(resize, white_level))

    def at_size(self, size: int | None) -> "BackboneSpec":
        return replace(self, preprocessing=self.preprocessing.at_size(size))

    @property
    def is_folder(self) -> bool:
        return Path(self.name).is_absolute()

    def file(self, filename: str) -> Path | None:
        return hub.model_file(self.name, filename, self.revision)

    def build(self, pretrained: bool = True) -> Encoder:
        size = self.preprocessing.size
        if self.library == "pixels":
            return PixelEncoder(size)
        if pretrained:
            self.check_weights()
        kind = TimmEncoder if self.library == "timm" else TransformersEncoder
        revision = None if self.is_folder else self.revision
        with hub.explaining_load_errors(self.name):
            encoder = kind(self.name if pretrained else None, revision, self.config, size)
        encoder.mean_pooling = self.mean_pooling
        encoder.measure(size)
        return encoder

    def check_weights(self) -> None:
        if self.is_folder and hub.weights_digest(Path(self.name)) != self.revision:
            raise LabelsiftError(
                f"The backbone weights in {self.name} are gone or have changed since this run "
                "was fitted. Put them back, or fit again."
            )

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "BackboneSpec":
        steps = stored["preprocessing"]
        steps = steps | {"mean": tuple(steps["mean"]), "std": tuple(steps["std"])}
        rest = {name: value for name, value in stored.items() if name != "preprocessing"}
        return cls(preprocessing=Preprocessing(**steps), **rest)


def resolve(name: str, image_size: int | None = None, pretrained: bool = True) -> BackboneSpec:
    """Look up "pixels", a folder, a hub name, or one of timm's architectures.

    Without its `pretrained` weights, a network can learn any image size.
    """
    spec = _at_its_own_size(name)
    if pretrained:
        check_image_size(spec.name, spec.config, spec.preprocessing.size, image_size)
    return spec.at_size(image_size)


def _at_its_own_size(name: str) -> BackboneSpec:
    if name == "pixels":
        steps = Preprocessing(PIXELS_SIZE, (0.5,) * 3, (0.5,) * 3, crop_share=None)
        return BackboneSpec(name, "pixels", steps)
    is_folder = hub.is_folder(name)
    if is_folder:
        name = str(Path(name).expanduser().resolve())
    elif "/" not in name:
        return _timm_architecture(name)
    config_file = hub.model_file(name, "config.json")
    if config_file is None:
        raise LabelsiftError(
            f"The backbone {name!r} has no config.json. Give --backbone a model saved by timm "
            "or transformers."
        )
    with hub.explaining_load_errors(name):
        revision = hub.weights_digest(Path(name)) if is_folder else config_file.parent.name
        config = json.loads(config_file.read_bytes())
        for unused in ("id2label", "label2id", "label_names", "label_descriptions"):
            config.pop(unused, None)
        if "architecture" in config:
            steps = _timm_steps(config.get("pretrained_cfg", config))
            return BackboneSpec(name, "timm", steps, revision, config)
        steps = processor_steps(name, revision)
    return BackboneSpec(name, "transformers", steps, revision, config, mean_pooling=True)


def _timm_architecture(name: str) -> BackboneSpec:
    import timm

    if not timm.is_model(name):
        raise LabelsiftError(
            f"Unknown backbone {name!r}. Give a hub name such as facebook/dinov2-small, a folder, "
            "a timm architecture such as resnet50, or pixels. conv6, conv6-narrow and "
            "cifar10-full need --mode scratch."
        )
    with hub.explaining_load_errors(name):
        settings = timm.get_pretrained_cfg(name).to_dict()
    config = {"architecture": name, "pretrained_cfg": settings}
    return BackboneSpec(name, "timm", _timm_steps(settings), settings["tag"], config)


def _timm_steps(config: dict[str, Any]) -> Preprocessing:
    from timm.data import resolve_data_config

    data = resolve_data_config(pretrained_cfg=config)
    crop_share = None if data["crop_mode"] == "squash" else min(data["crop_pct"], 1.0)
    mean, std = tuple(data["mean"]), tuple(data["std"])
    return Preprocessing(data["input_size"][-1], mean, std, crop_share, data["interpolation"])

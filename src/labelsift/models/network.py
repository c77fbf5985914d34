"""A body that yields features, and one head for each attribute."""

from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from labelsift.config import Settings
from labelsift.config.modes import MODES
from labelsift.errors import LabelsiftError
from labelsift.models import cifar10_full
from labelsift.models.backbones import BackboneSpec, resolve
from labelsift.models.conv6 import FC7_LAYERS, WIDTHS, conv6
from labelsift.models.dinov2 import LeanDinov2, has_lean_layout, lean_dinov2
from labelsift.models.neighbour_vote import NeighbourVote
from labelsift.models.preprocessing import Normalise, Preprocessing
from labelsift.models.standardise import Standardise
from labelsift.models.tuned_dinov2 import tuned_layers

SCRATCH_NETWORKS = (*WIDTHS, cifar10_full.NAME)
NEW_HEAD_RATE = 10.0  # on a pretrained body, the new heads have much more to learn
KEPT_PATCHES = 0.5


class Network(nn.Module):
    def __init__(self, architecture: dict[str, Any], pretrained: bool) -> None:
        super().__init__()
        self.architecture = architecture
        self.body, self.feature_size, self.preprocessing = _body(architecture, pretrained)
        self.heads = _heads(architecture, self.feature_size)
        # How many of the body's first layers are not trained, so that their outputs can be kept.
        self.fixed_layers = len(self.body) - 1 if architecture.get("fixed_blocks") else 0
        self.body[: self.fixed_layers].requires_grad_(False)
        self._pretrained = pretrained
        self._fixed: list[nn.Module] = []

    def forward(self, x: Tensor) -> tuple[Tensor, list[Tensor]]:
        features = self.body(x)
        return features, [head(features) for head in self.heads]

    def train(self, mode: bool = True) -> "Network":
        super().train(mode)
        for module in self._fixed:
            module.training = False  # or its batch-norm statistics would drift
        return self

    def set_heads(self, heads: list[nn.Module]) -> None:
        """Put in other heads, and record their shapes in the architecture."""
        self.heads = nn.ModuleList(heads)
        if votes := [head.shape for head in heads if isinstance(head, NeighbourVote)]:
            self.architecture["neighbour_votes"] = votes

    def with_new_heads(self, n_classes: list[int]) -> "Network":
        """Return a copy of the body under untrained heads."""
        other = deepcopy(self)
        other.architecture["n_classes"] = n_classes
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            other.heads = _heads(other.architecture, self.feature_size)
        return other

    def fix_all_before(self, layer: nn.Module) -> None:
        """Leave everything that comes before `layer` out of training."""
        for module in self.body.modules():
            if module is layer:
                break
            for parameter in module.parameters(recurse=False):
                parameter.requires_grad_(False)
            if not any(inner is layer for inner in module.modules()):
                self._fixed.append(module)

    def below_fc7(self) -> nn.Module:
        """Return the body without conv6's last layer, in which each class shrinks to a point."""
        if self.architecture["body"] != "conv6":
            return self.body
        return nn.Sequential(self.body[0], *list(self.body[1].children())[:-FC7_LAYERS])

    def multipliers(self) -> dict[Tensor, tuple[float, float]]:
        """Return factors on the learning rate and on the weight decay, where they are not 1."""
        if self.architecture["body"] == cifar10_full.NAME:
            return cifar10_full.multipliers(self.body, self.heads)
        factors: dict[Tensor, tuple[float, float]] = {}
        if self._pretrained:
            factors = dict.fromkeys(self.heads.parameters(), (NEW_HEAD_RATE, 1.0))
        return factors


def build_network(
    settings: Settings,
    n_classes: list[int],
    feature_size: int | None = None,
    pretrained: bool = True,
    white_level: float | None = None,
) -> Network:
    """Build the network of `settings`. Frozen mode needs the `feature_size` of its input."""
    architecture = _describe(settings, feature_size, white_level) | {"n_classes": list(n_classes)}
    finetune = MODES[settings.mode].fine_tunes
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(settings.seed)
        network = Network(architecture, pretrained and finetune)
    count = settings.training.trainable_blocks
    if finetune and architecture["body"] == "backbone" and count != "all":
        backbone: Any = network.body[-1]
        if count < len(blocks := backbone.blocks()):
            network.fix_all_before(blocks[-count][0])
    return network


def preprocessing_for(settings: Settings, white_level: float | None = None) -> Preprocessing:
    """Return how the network that `settings` ask for takes its images. Not for frozen mode."""
    return _preprocessing(_describe(settings, None, white_level))


def rebuild_network(architecture: dict[str, Any]) -> Network:
    """Return an untrained network to load a state dict into. Nothing is downloaded."""
    with torch.random.fork_rng(devices=[]):
        return Network(architecture, pretrained=False)


def _describe(
    settings: Settings, input_size: int | None, white_level: float | None
) -> dict[str, Any]:
    seeing = {"resize": settings.resize, "white_level": white_level}
    return _describe_body(settings, input_size) | {"seeing": seeing}


def _describe_body(settings: Settings, input_size: int | None) -> dict[str, Any]:
    name, training, mode = settings.first_backbone, settings.training, MODES[settings.mode]
    if not mode.trains_backbone:
        return {"body": "neck", "input_size": input_size, "feature_size": training.feature_size}
    if name not in SCRATCH_NETWORKS:
        return _describe_backbone(settings)
    if mode.pretrained:
        raise LabelsiftError(
            f"{name} has no pretrained weights to fine-tune. Use --mode scratch, or a pretrained "
            "backbone such as timm/resnet18.a1_in1k."
        )
    if name in WIDTHS:
        return {
            "body": "conv6",
            "widths": list(training.widths or WIDTHS[name]),
            "feature_size": training.feature_size,
            "image_size": settings.image_size or 32,
            "linear_fc7": True,
        }
    if settings.image_size not in (None, cifar10_full.IMAGE_SIZE):
        raise LabelsiftError(f"{name} takes images of 32 px only. Leave out --image-size.")
    return {"body": name}


def _describe_backbone(settings: Settings) -> dict[str, Any]:
    spec, count = (
        resolve(settings.first_backbone, settings.image_size, MODES[settings.mode].pretrained),
        settings.training.trainable_blocks,
    )
    if not (MODES[settings.mode].pretrained and has_lean_layout(spec)):
        return {"body": "backbone", "spec": spec.to_json()}
    return {
        "body": "dinov2",
        "spec": spec.to_json(),
        "fixed_blocks": 0 if count == "all" else max(0, spec.config["num_hidden_layers"] - count),
        "kept_patches": KEPT_PATCHES if settings.augment else 1,
        "precision": settings.precision,
    }


def _heads(architecture: dict[str, Any], feature_size: int) -> nn.ModuleList:
    if "neighbour_votes" in architecture:
        return nn.ModuleList(NeighbourVote(**shape) for shape in architecture["neighbour_votes"])
    heads = [nn.Linear(feature_size, count) for count in architecture["n_classes"]]
    for head in heads:
        nn.init.normal_(head.weight, std=0.01)
        nn.init.zeros_(head.bias)
    return nn.ModuleList(heads)


def _body(
    architecture: dict[str, Any], pretrained: bool
) -> tuple[nn.Sequential, int, Preprocessing | None]:
    if architecture["body"] == "neck":
        inputs, size = architecture["input_size"], architecture["feature_size"]
        neck = nn.Sequential(Standardise((inputs,), True), nn.Linear(inputs, size), nn.ReLU())
        return neck, size, None
    layers: list[nn.Module]
    preprocessing = _preprocessing(architecture)
    if architecture["body"] == "conv6":
        size = architecture["feature_size"]
        layers = [conv6(architecture["widths"], size, preprocessing.size)]
        if not architecture.get("linear_fc7"):
            layers.append(nn.ReLU())
    elif architecture["body"] == cifar10_full.NAME:
        side, size = preprocessing.size, cifar10_full.FEATURE_SIZE
        layers = [Standardise((3, side, side), False), cifar10_full.cifar10_full()]
    elif architecture["body"] == "dinov2":
        spec = BackboneSpec.from_json(architecture["spec"])
        model = (pretrained and lean_dinov2(spec)) or LeanDinov2(spec)
        size = spec.config["hidden_size"]
        layers = tuned_layers(model, architecture["fixed_blocks"], architecture["kept_patches"])
    else:
        backbone: Any = BackboneSpec.from_json(architecture["spec"]).build(pretrained)
        size, layers = backbone.feature_size, [backbone]
    return nn.Sequential(Normalise(preprocessing), *layers), size, preprocessing


def _preprocessing(architecture: dict[str, Any]) -> Preprocessing:
    steps = _default_preprocessing(architecture)
    return steps.seeing(**architecture["seeing"]) if "seeing" in architecture else steps


def _default_preprocessing(architecture: dict[str, Any]) -> Preprocessing:
    if architecture["body"] == "conv6":
        return Preprocessing(architecture["image_size"], (0.5,) * 3, (0.25,) * 3)
    if architecture["body"] == cifar10_full.NAME:  # its pixels stay in 0 to 255
        return Preprocessing(cifar10_full.IMAGE_SIZE, (0.0,) * 3, (1 / 255,) * 3)
    return BackboneSpec.from_json(architecture["spec"]).preprocessing

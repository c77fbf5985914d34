"""Models of timm and transformers behind one interface: normalised images in, features out."""

import inspect
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from labelsift.data.wording import some
from labelsift.errors import LabelsiftError
from labelsift.models import hub

UNUSED = re.compile(r"pooler\.dense|mask_token|num_batches_tracked")  # weights that may be missing


class Encoder(nn.Module):
    model: nn.Module
    feature_size: int
    mean_pooling = False

    def measure(self, size: int) -> None:
        """Run one pass, to count the features and see whether the model takes this size."""
        try:
            with torch.no_grad():
                self.feature_size = self.eval()(torch.zeros(1, 3, size, size)).shape[1]
        except (RuntimeError, ValueError, AssertionError, TypeError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise LabelsiftError(
                f"The backbone cannot take images of {size} px ({cause}). "
                "Give another --image-size, or leave it out."
            ) from error

    def blocks(self) -> list[nn.Module]:
        """Return the layers in order. A normalisation layer counts with the layer before it."""
        blocks: list[nn.ModuleList] = []
        for layer in _layers(self.model):
            if not blocks or any(weight.ndim > 1 for weight in layer.parameters()):
                blocks.append(nn.ModuleList())
            blocks[-1].append(layer)
        return list(blocks)


def _layers(module: nn.Module) -> Iterator[nn.Module]:
    for child in module.children():
        is_stack = isinstance(child, nn.Sequential | nn.ModuleList)
        holds_stack = any(
            isinstance(part, nn.ModuleList) or name in ("layers", "blocks", "stages")
            for name, part in child.named_children()
        )
        if is_stack or holds_stack:
            yield from _layers(child)
        elif next(child.parameters(), None) is not None:
            yield child


class PixelEncoder(Encoder):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.model = nn.Flatten()
        self.feature_size = 3 * size * size

    def forward(self, images: Tensor) -> Tensor:
        return self.model(images)


class TimmEncoder(Encoder):
    def __init__(
        self, name: str | None, revision: str | None, config: dict[str, Any], size: int
    ) -> None:
        """Load the weights of `name`, or start from random ones without it."""
        import timm

        super().__init__()
        options: dict[str, Any] = {"num_classes": 0}
        if config.get("pretrained_cfg", config).get("fixed_input_size"):
            options["img_size"] = size
        if name is None or name == config["architecture"]:
            source, options = config["architecture"], config.get("model_args", {}) | options
            if name and revision and "." not in source:  # timm's default weights may change
                source = f"{source}.{revision}"
        else:
            source = f"local-dir:{name}" if Path(name).is_dir() else f"hf-hub:{name}@{revision}"
        self.model = timm.create_model(source, pretrained=name is not None, **options)

    def forward(self, images: Tensor) -> Tensor:
        return self.model(images)


class TransformersEncoder(Encoder):
    def __init__(
        self, name: str | None, revision: str | None, config: dict[str, Any], size: int
    ) -> None:
        """Load the weights of `name`, or start from random ones without it."""
        from transformers import AutoModel

        super().__init__()
        with quiet_transformers():
            if name is None:
                model = AutoModel.from_config(_settings(config), dtype=torch.float32)
            else:
                model = load_pretrained(name, revision, config)
        model = getattr(model, "vision_model", model)  # CLIP and its kin have a text half too
        if hasattr(getattr(model, "pooler", None), "dense"):
            model.pooler = None  # classifiers ship without it, so its weights would be random
        self.model = model
        resizable = "interpolate_pos_encoding" in inspect.signature(model.forward).parameters
        names = [name for name, _ in model.named_parameters()]
        self.has_class_token = any("cls_token" in n or "class_embedding" in n for n in names)
        self.options = {"interpolate_pos_encoding": True} if resizable else {}

    def forward(self, images: Tensor) -> Tensor:
        output = self.model(pixel_values=images, **self.options)
        if getattr(output, "pooler_output", None) is not None:
            return output.pooler_output.flatten(1)
        hidden = output.last_hidden_state
        if hidden.ndim == 4:
            return hidden.mean((2, 3))
        return hidden.mean(1) if self.mean_pooling and not self.has_class_token else hidden[:, 0]


def load_pretrained(name: str, revision: str | None, config: dict[str, Any]) -> Any:
    from transformers import AutoModel

    model, report = AutoModel.from_pretrained(
        hub.source_of(name, revision, "model.safetensors"),
        config=_settings(config),
        revision=revision,
        dtype=torch.float32,
        use_kernels=False,  # or it would fetch compiled ones from the hub when training starts
        output_loading_info=True,
    )
    if missing := sorted(key for key in report["missing_keys"] if not UNUSED.search(key)):
        raise LabelsiftError(
            f"The weights of {name!r} do not match its config.json: they lack {some(missing, 2)}, "
            "which would be random. Save the model again with save_pretrained, or use another."
        )
    return model


def _settings(config: dict[str, Any]) -> Any:
    from transformers import AutoConfig

    settings = AutoConfig.for_model(**config)
    if hasattr(settings, "mask_ratio"):
        settings.mask_ratio = 0.0  # a masked autoencoder would hide most patches
    return settings


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Silence the warning about a checkpoint's unused classifier, which is dropped by design."""
    from transformers.utils import logging

    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()

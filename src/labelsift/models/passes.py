"""Ways to run a network over pixels, and the choice among them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from labelsift.errors import LabelsiftError
from labelsift.models.backbones import BackboneSpec
from labelsift.models.cache import Cache
from labelsift.models.device_memory import HalvingBatches, inference_batch_size
from labelsift.models.dinov2 import LeanDinov2, is_dinov2, lean_dinov2
from labelsift.models.hardware import has_fast_bfloat16, memory_format
from labelsift.models.image_text import has_text_tower
from labelsift.models.packed import can_pack, pack_linear_layers
from labelsift.models.preprocessing import Normalise
from labelsift.progress import say

PIXELS_PER_INT8_BATCH = 224**2  # what one core's cache holds


@dataclass(frozen=True)
class Pass:
    """Turns uint8 pixels (n, 3, size, size) into float32 rows."""

    run: Callable[[np.ndarray], np.ndarray]
    batch_size: int
    single_threaded: bool  # then each decoding thread runs it too


def choose_precision(spec: BackboneSpec, device: torch.device, wanted: str = "auto") -> str:
    if wanted == "int8" and device.type != "cpu":
        raise LabelsiftError("int8 runs on the CPU only. Add --device cpu, or drop the precision.")
    if spec.library == "pixels":
        return "float32"
    if wanted != "auto":
        return wanted
    if has_fast_bfloat16(device):
        return "bfloat16"
    if device.type == "cpu" and (is_dinov2(spec) or spec.config.get("model_type") == "siglip"):
        return "int8"  # other models lose accuracy in int8 or gain no speed
    return "float16" if device.type == "cuda" else "float32"


def matching_precision(fitted: str, device: torch.device) -> str:
    """Return the format that a run was fitted in where this device has it, else the exact one."""
    usable = {
        "int8": device.type == "cpu",
        "bfloat16": has_fast_bfloat16(device),
        "float16": device.type == "cuda",
    }
    return fitted if usable.get(fitted) else "float32"


def frozen_backbone(spec: BackboneSpec) -> nn.Sequential:
    """Return the module that maps uint8 pixels to features."""
    spec.check_weights()
    return nn.Sequential(Normalise(spec.preprocessing), lean_dinov2(spec) or spec.build()).eval()


def feature_cache(spec: BackboneSpec, precision: str) -> Cache:
    return Cache(spec.to_json(), precision)


def backbone_pass(
    spec: BackboneSpec, device: torch.device, precision: str, few_images: bool = False
) -> Pass:
    """With `few_images`, one call uses all cores. Otherwise each core may take its own batch."""
    if precision == "int8":
        return _int8_pass(int8_model(spec), spec.preprocessing.size, few_images)
    backbone = frozen_backbone(spec)
    model = backbone[-1]
    if precision == "bfloat16" and (isinstance(model, LeanDinov2) or has_text_tower(spec)):
        model.bfloat16()  # as exact as autocast here, without its casts around each layer
        if device.type == "cpu" and has_fast_bfloat16(device) and can_pack():
            model.pack() if isinstance(model, LeanDinov2) else pack_linear_layers(model)
        precision = "float32"
    return torch_pass(backbone, spec.preprocessing.size, device, precision)


def torch_pass(module: nn.Module, size: int, device: torch.device, precision: str) -> Pass:
    layout = memory_format(device)
    module = module.eval().to(device, memory_format=layout)  # type: ignore[call-overload]
    dtype = getattr(torch, precision)

    @HalvingBatches
    def features_of(pixels: Tensor) -> Tensor:
        batch = pixels.to(device, memory_format=layout)
        with torch.no_grad(), torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
            return module(batch).float().cpu()

    def run(pixels: np.ndarray) -> np.ndarray:
        return features_of(torch.from_numpy(pixels)).numpy()

    return Pass(run, inference_batch_size(size, device), False)


def int8_model(spec: BackboneSpec) -> bytes:
    """Return the backbone as an int8 ONNX model, which is converted on first use."""
    cache = feature_cache(spec, "int8")
    if entry := cache.read("model", "onnx"):
        return entry[0].tobytes()
    from labelsift.models.int8 import to_int8
    from labelsift.models.onnx_graphs import to_onnx

    backbone, size = frozen_backbone(spec), spec.preprocessing.size
    say(f"Converting {spec.name} to int8 (once for each image size)")
    example = torch.zeros(2, 3, size, size, dtype=torch.uint8)
    model = to_int8(to_onnx(backbone, example, "image", ["image_features"])).SerializeToString()
    cache.write("model", onnx=np.frombuffer(model, np.uint8))
    return model


def _int8_pass(model: bytes, size: int, few_images: bool) -> Pass:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads() if few_images else 1
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    def run(pixels: np.ndarray) -> np.ndarray:
        return session.run(None, {"image": pixels})[0]

    return Pass(run, max(1, PIXELS_PER_INT8_BATCH // size**2), not few_images)

"""PyTorch modules as ONNX graphs, and their int8 form."""

import logging
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

OPSET = 20  # the first with a Gelu operator


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter and the quantiser log advice that is meant for us, not for users."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)


def to_onnx(
    module: nn.Module, example: Tensor, input_name: str, output_names: list[str]
) -> onnx.ModelProto:
    """The batch size is free unless `example` holds a single row."""
    free = ({0: torch.export.Dim("batch")},) if len(example) > 1 else None
    with _quiet(), torch.no_grad():
        program = torch.onnx.export(
            module.eval(),
            (example,),
            input_names=[input_name],
            output_names=output_names,
            dynamic_shapes=free,
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, with the paths of this machine
    return model


def to_int8(model: onnx.ModelProto) -> onnx.ModelProto:
    from onnxruntime.quantization import QuantType, quantize_dynamic

    del model.graph.value_info[:]  # the quantiser transposes weights and trips over old shapes
    with tempfile.TemporaryDirectory() as folder, _quiet():
        target = Path(folder, "int8.onnx")
        quantize_dynamic(
            model,
            target,
            op_types_to_quantize=["MatMul"],
            per_channel=True,
            reduce_range=True,  # full-range weights overflow on CPUs without VNNI
            weight_type=QuantType.QInt8,
        )
        return onnx.load(target)

"""A transformer's linear layers in 8-bit integers, in standard ONNX operators.

ONNX Runtime's own dynamic quantiser takes one scale for a whole batch, so that an image's
features depend on the rest of the batch. Here each token has a scale of its own.
"""

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.helper import make_node

LARGEST_WEIGHT = 64  # larger ones overflow the 16-bit sums of CPUs without VNNI
CONSTANTS: dict[str, np.ndarray] = {
    "int8.last_axis": np.array([-1], np.int64),
    "int8.tiny": np.array(1e-12, np.float32),
    "int8.step": np.array(1 / 127, np.float32),
    "int8.zero": np.array(128, np.uint8),
}


def to_int8(model: onnx.ModelProto) -> onnx.ModelProto:
    """Quantise the products of tokens, shaped (batch, tokens, width), with constant weights."""
    graph = model.graph
    weights = {tensor.name: tensor for tensor in graph.initializer}
    tokens = {v.name for v in graph.value_info if len(v.type.tensor_type.shape.dim) == 3}
    nodes: list[onnx.NodeProto] = []
    added: dict[str, np.ndarray] = {}
    for node in graph.node:
        if node.op_type == "MatMul" and node.input[0] in tokens and node.input[1] in weights:
            exact, name = numpy_helper.to_array(weights[node.input[1]]), node.output[0]
            steps = np.abs(exact).max(0) / LARGEST_WEIGHT + 1e-12
            added |= CONSTANTS | {
                f"{name}.weights": np.round(exact / steps).astype(np.int8),
                f"{name}.steps": steps,
            }
            nodes += _product(node.input[0], name)
        else:
            nodes.append(node)
    used = {name for node in nodes for name in node.input}
    constants = [tensor for name, tensor in weights.items() if name in used]
    constants += [numpy_helper.from_array(values, name) for name, values in added.items()]
    changed = onnx.helper.make_graph(nodes, graph.name, graph.input, graph.output, constants)
    model.graph.CopyFrom(changed)
    return model


def _product(x: str, y: str) -> list[onnx.NodeProto]:
    """Return two DequantizeLinear and a MatMul, which ONNX Runtime fuses into one product."""
    return [
        make_node("Abs", [x], [f"{y}.size"]),
        make_node("ReduceMax", [f"{y}.size", "int8.last_axis"], [f"{y}.largest"]),
        make_node("Add", [f"{y}.largest", "int8.tiny"], [f"{y}.scale"]),
        make_node("Div", [x, f"{y}.scale"], [f"{y}.scaled"]),
        make_node("QuantizeLinear", [f"{y}.scaled", "int8.step", "int8.zero"], [f"{y}.rounded"]),
        make_node("DequantizeLinear", [f"{y}.rounded", "int8.step", "int8.zero"], [f"{y}.left"]),
        make_node("DequantizeLinear", [f"{y}.weights", f"{y}.steps"], [f"{y}.right"], axis=1),
        make_node("MatMul", [f"{y}.left", f"{y}.right"], [f"{y}.product"]),
        make_node("Mul", [f"{y}.product", f"{y}.scale"], [y]),
    ]

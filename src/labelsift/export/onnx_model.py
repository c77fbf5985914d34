"""The whole model, from pixels to probabilities, as one ONNX file."""

import json
from dataclasses import asdict
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from labelsift.errors import LabelsiftError
from labelsift.files import write_atomically
from labelsift.inference.classifier import Classifier
from labelsift.inference.stored_model import LoadedModel
from labelsift.models.int8 import to_int8
from labelsift.models.onnx_graphs import to_onnx
from labelsift.models.passes import frozen_backbone
from labelsift.progress import say
from labelsift.runs.folder import RunFolder
from labelsift.runs.outputs import refuse_to_replace

MOST_BYTES = 2**31 - 2**24  # protobuf's limit, less room for the graph


class _WholeModel(nn.Module):
    def __init__(self, backbone: nn.Module, classifier: Classifier) -> None:
        super().__init__()
        self.backbone, self.classifier = backbone, classifier

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        if self.classifier.tag_head:
            return (self.classifier.tag_head(self.backbone(image)),)
        by_attribute = self.classifier(self.backbone(image))
        return tuple(output for outputs in by_attribute for output in outputs)


def _output_names(classifier: Classifier) -> list[str]:
    if classifier.tag_head:
        return ["probabilities"]  # with a column for each tag
    endings = [f"_{place}" for place in range(len(classifier.shapes))]
    return [
        name + ending
        for ending in (endings if len(endings) > 1 else [""])
        for name in ("probabilities", "p_out_of_set")
    ]


def write_onnx(run: RunFolder, out: Path, overwrite: bool) -> None:
    loaded = LoadedModel(run, "cpu")
    record, classifier = loaded.record, loaded.classifier
    refuse_to_replace(run, out, overwrite)
    if classifier.network and (preprocessing := classifier.network.preprocessing):
        whole = _WholeModel(nn.Identity(), classifier)
    else:
        spec = loaded.spec
        whole, preprocessing = _WholeModel(frozen_backbone(spec), classifier), spec.preprocessing
    if sum(t.nbytes for t in whole.state_dict().values()) > MOST_BYTES:
        raise LabelsiftError("One ONNX file holds at most 2 GB. Fit with a smaller --backbone.")
    say("Converting to ONNX")
    example = torch.zeros(2, 3, preprocessing.size, preprocessing.size, dtype=torch.uint8)
    model = to_onnx(whole, example, "image", _output_names(classifier))
    if record.model.get("precision") == "int8":  # the heads were fitted to these features
        model = to_int8(model)
    described: dict[str, object] = {
        "classes": loaded.classes,
        "preprocessing": asdict(preprocessing),
    }
    if classifier.tag_head:
        described["tags"] = list(loaded.classes)
    onnx.helper.set_model_props(model, {key: json.dumps(v) for key, v in described.items()})
    write_atomically(out, model.SerializeToString())
    say(f"Wrote {out}.")

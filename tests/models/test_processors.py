"""Tiny random models of transformers, beside their own processors."""

import json

import numpy as np
import pytest
import torch
import transformers
from photos import texture
from safetensors.torch import load_file, save_file

import labelsift
from labelsift import LabelsiftError
from labelsift.config import Settings
from labelsift.models.backbones import resolve
from labelsift.models.network import preprocessing_for
from labelsift.models.passes import backbone_pass
from labelsift.models.preprocessing import Normalise

SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 32}
SQUARE = {"height": 32, "width": 32}


@pytest.fixture
def folder(tmp_path):
    torch.manual_seed(0)
    config = transformers.IJepaConfig(**SMALL, intermediate_size=16, patch_size=8)
    transformers.IJepaModel(config).save_pretrained(tmp_path / "model")
    transformers.ViTImageProcessor(size=SQUARE).save_pretrained(tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("MobileViT", {"size": {"shortest_edge": 32}, "crop_size": SQUARE}),
        ("EfficientNet", {"size": SQUARE, "rescale_offset": True, "rescale_factor": 1 / 127.5}),
    ],
)
def test_the_input_is_that_of_the_models_own_processor(name, options, folder):
    processor = getattr(transformers, f"{name}ImageProcessor")(**options)
    processor.save_pretrained(folder)
    steps, image = resolve(str(folder)).preprocessing, texture(0, (60, 0, -40), 32)
    ours = Normalise(steps)(torch.from_numpy(steps.pixels(image))[None])
    torch.testing.assert_close(
        ours, processor(image, return_tensors="pt").pixel_values, atol=1e-3, rtol=0
    )


def test_a_model_without_a_class_token_is_pooled_by_the_mean(folder):
    settings = (folder / "preprocessor_config.json").rename(folder / "processor_config.json")
    settings.write_text(json.dumps({"image_processor": json.loads(settings.read_text())}))
    spec, image = resolve(str(folder)), texture(0, side=32)
    ours = backbone_pass(spec, torch.device("cpu"), "float32").run(
        spec.preprocessing.pixels(image)[None]
    )
    inputs = transformers.ViTImageProcessor(size=SQUARE)(image, return_tensors="pt")
    theirs = transformers.IJepaModel.from_pretrained(folder)(**inputs).last_hidden_state.mean(1)
    np.testing.assert_allclose(ours, theirs.detach(), atol=1e-4)


@pytest.mark.parametrize(("damage", "said"), [("names", "would be random"), ("nan", "NaN")])
def test_weights_that_cannot_be_right_are_refused(damage, said, folder, shared_colours, tmp_path):
    weights = load_file(folder / "model.safetensors").items()
    changed = {f"x{k}" if damage == "names" else k: v * float("nan") for k, v in weights}
    save_file(changed, folder / "model.safetensors", {"format": "pt"})
    with pytest.raises(LabelsiftError, match=said):
        labelsift.fit(shared_colours, tmp_path / "run", backbone=folder)


def test_a_transformer_of_one_size_refuses_a_much_smaller_one(folder, shared_colours, tmp_path):
    with pytest.raises(LabelsiftError, match=r"32 px alone.*--image-size of 24 or more"):
        labelsift.fit(shared_colours, tmp_path / "run", backbone=folder, image_size=16)
    assert resolve(str(folder), 24).preprocessing.size == 24
    small = {"backbone": "vit_base_patch16_siglip_224", "image_size": 112}
    with pytest.raises(LabelsiftError, match="168 or more"):
        preprocessing_for(Settings(mode="finetune", **small))
    assert preprocessing_for(Settings(mode="scratch", **small)).size == 112


@pytest.mark.parametrize(
    "name", ["resnet18", "vit_small_patch14_dinov2", "vit_small_patch16_224.dino"]
)
def test_other_networks_take_small_images(name):
    assert resolve(name, 56).preprocessing.size == 56


def test_a_timm_name_loads_the_weights_that_the_run_recorded(monkeypatch):
    import timm

    asked, create = [], timm.create_model
    monkeypatch.setattr(
        timm, "create_model", lambda name, **_: asked.append(name) or create("test_resnet")
    )
    spec = resolve("resnet18", 32)
    spec.build()
    assert asked == [f"resnet18.{spec.revision}"]

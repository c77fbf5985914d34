"""Real pretrained backbones. These tests skip where the Hugging Face hub cannot be reached."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from colour_images import FLIPPED, flags, run_command, write_colours
from onnxruntime import InferenceSession
from PIL import Image
from pretrained import available
from sklearn.datasets import load_sample_images

import labelsift
from labelsift import LabelsiftError
from labelsift.config import Settings
from labelsift.models.dinov2 import lean_dinov2
from labelsift.models.hardware import choose_device
from labelsift.models.network import build_network
from labelsift.models.passes import backbone_pass, choose_precision

pytestmark = pytest.mark.network

CPU = torch.device("cpu")
DINO, RESNET = "facebook/dinov2-small", "timm/resnet18.a1_in1k"
FINE_SPECKLES = 128  # px; coarser speckles hide the colour from a pretrained backbone
PHOTOS = [Image.fromarray(pixels) for pixels in load_sample_images().images]


def features(spec, precision="float32", device=CPU):
    pixels = np.array([spec.preprocessing.pixels(photo) for photo in PHOTOS])
    return torch.from_numpy(backbone_pass(spec, device, precision).run(pixels))


def test_dinov2_gives_the_features_of_transformers_with_its_own_processor():
    from transformers import AutoImageProcessor, AutoModel

    spec = available(DINO)
    inputs = AutoImageProcessor.from_pretrained(DINO)(PHOTOS, return_tensors="pt")
    expected = AutoModel.from_pretrained(DINO)(**inputs).pooler_output
    assert torch.cosine_similarity(features(spec), expected).min() > 0.98


def test_the_lean_dinov2_is_exact_where_positions_are_not_resized():
    spec = available(DINO, 518)
    images = torch.randn(1, 3, 518, 518, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        torch.testing.assert_close(
            lean_dinov2(spec)(images), spec.build()(images), atol=2e-3, rtol=0
        )


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
def test_packing_the_lean_dinov2_changes_no_feature():
    model = lean_dinov2(available(DINO, 98))
    images = torch.randn(2, 3, 98, 98, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        expected = model(images)
        model.pack()
        torch.testing.assert_close(model(images), expected, atol=2e-3, rtol=0)


def test_resnet_gives_the_features_of_timm_with_its_own_transform():
    spec = available(RESNET)
    model = timm.create_model(f"hf-hub:{RESNET}", pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    expected = model(torch.stack([transform(photo) for photo in PHOTOS]))
    assert torch.cosine_similarity(features(spec), expected).min() > 0.99


@pytest.mark.parametrize("precision", ["int8", "bfloat16"])
def test_fast_formats_stay_near_float32(precision):
    spec = available(DINO, 98)
    assert torch.cosine_similarity(features(spec, precision), features(spec)).min() > 0.98


@pytest.mark.device
@pytest.mark.parametrize("name", [DINO, RESNET])
def test_this_machines_device_and_precision_stay_near_float32_on_a_cpu(name):
    spec, device = available(name, 98), choose_device()
    on_device = features(spec, choose_precision(spec, device), device)
    assert torch.cosine_similarity(on_device, features(spec)).min() > 0.98


def test_a_pytorch_without_the_private_operators_still_embeds(monkeypatch):
    spec = available(DINO, 98)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    monkeypatch.setattr(torch.ops, "mkldnn", object())
    assert torch.cosine_similarity(features(spec, "bfloat16"), features(spec)).min() > 0.98
    monkeypatch.delattr(torch.cpu, "_is_avx512_bf16_supported")
    assert choose_precision(spec, CPU) == "int8"


def test_fine_tuning_starts_from_the_frozen_features_and_trains_the_last_blocks_alone():
    spec = available(DINO, 56)
    network = build_network(Settings(mode="finetune", image_size=56), [2]).eval()
    pixels = torch.from_numpy(np.array([spec.preprocessing.pixels(photo) for photo in PHOTOS]))
    torch.testing.assert_close(network.body(pixels), features(spec), atol=1e-3, rtol=0)
    trained = sum(p.numel() for p in network.body.parameters() if p.requires_grad)
    assert trained / (12 * 384**2) == pytest.approx(4, abs=0.02)  # the weights of a block


@pytest.fixture(scope="module")
def fine_colours(tmp_path_factory):
    return write_colours(tmp_path_factory.mktemp("fine") / "photos", side=FINE_SPECKLES)


@pytest.mark.device
@pytest.mark.slow
def test_a_fine_tuned_dinov2_judges_predicts_and_exports(fine_colours, tmp_path):
    available(DINO)
    test = write_colours(tmp_path / "test", {}, 5, seed=1, side=FINE_SPECKLES)
    options = {"image_size": 28, "names": False, "test": test}
    run = labelsift.fit(fine_colours, tmp_path / "run", mode="finetune", epochs=2, **options)
    assert flags(run.samples) == FLIPPED
    frozen = labelsift.fit(fine_colours, tmp_path / "frozen", **options)
    verdicts = ["verdict", "p_clean", "p_mislabeled", "p_out_of_set"]
    pd.testing.assert_frame_equal(run.samples[verdicts], frozen.samples[verdicts])
    assert run.figures["label"]["comparison"]["plain_accuracy"] > 0.9
    (predicted,) = labelsift.load(run.path).predict(fine_colours / "red/0.png").itertuples()
    assert predicted.prediction == "red"
    run.export(tmp_path / "model.onnx", format="onnx")
    image = Image.open(fine_colours / "red/0.png").convert("RGB")
    pixels = available(DINO, 28).preprocessing.pixels(image)[None]
    exported = InferenceSession(tmp_path / "model.onnx").run(None, {"image": pixels})[0]
    assert exported.max() == pytest.approx(predicted.confidence, abs=0.02)


@pytest.mark.device
@pytest.mark.parametrize("mode", ["frozen", "finetune"])
def test_a_backbone_in_a_local_folder(mode, fine_colours, tmp_path):
    spec, folder = available(RESNET), tmp_path / "model"
    folder.mkdir()
    for name in ("config.json", "model.safetensors"):
        shutil.copyfile(spec.file(name), folder / name)
    options = {"backbone": folder, "mode": mode, "image_size": 32, "epochs": 2}
    run = labelsift.fit(fine_colours, tmp_path / "run", **options)
    assert flags(run.samples) == FLIPPED
    (folder / "model.safetensors").write_bytes(b"other weights")
    if mode == "finetune":  # the run holds its own
        assert list(run.predict(fine_colours / "red/0.png")["prediction"]) == ["red"]
        return
    Image.new("RGB", (9, 9)).save(tmp_path / "uncached.png")
    with pytest.raises(LabelsiftError, match="have changed since this run"):
        run.predict(tmp_path / "uncached.png")


@pytest.mark.slow
def test_no_network_and_no_cached_model_names_the_cure(shared_colours, tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    done = run_command("fit", shared_colours, "--out", tmp_path / "run", env=os.environ | offline)
    assert done.returncode == 2
    assert "is not on this machine" in done.stderr
    assert "--backbone pixels" in done.stderr

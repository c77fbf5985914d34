"""Real work on the device that `--device auto` chooses."""

import pytest
import torch
from colour_images import FLIPPED, flags

import labelsift
from labelsift.engine import loop
from labelsift.models.device_memory import HalvingBatches
from labelsift.models.hardware import choose_device

pytestmark = pytest.mark.device

DEVICE = choose_device()
NEEDS_GPU = pytest.mark.skipif(DEVICE.type == "cpu", reason="needs a GPU")
TINY = {"mode": "scratch", "backbone": "conv6-narrow", "image_size": 8, "epochs": 16}


@pytest.mark.parametrize(
    "method",
    ["iterative", *(pytest.param(name, marks=NEEDS_GPU) for name in ("auto", "a2nl"))],
)
def test_training_resumes_and_its_model_predicts_on_a_cpu_too(
    method, shared_colours, tmp_path, monkeypatch, capsys
):
    write_checkpoint = loop.write_checkpoint

    def write_and_stop(*arguments):
        write_checkpoint(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "write_checkpoint", write_and_stop)
        labelsift.fit(shared_colours, tmp_path / "run", method=method, **TINY)
    run = labelsift.fit(shared_colours, tmp_path / "run", method=method, **TINY)
    assert "Resuming after epoch 1" in capsys.readouterr().err
    assert flags(run.samples) == FLIPPED
    for device in str(DEVICE), "cpu":
        predicted = run.predict(shared_colours / "green/was-red.png", device=device)
        assert list(predicted["prediction"]) == ["red"]


@NEEDS_GPU
def test_a_real_lack_of_memory_is_recognised():
    def work(rows):
        torch.empty(2**40 if len(rows) > 2 else 1, dtype=torch.uint8, device=DEVICE)
        return rows

    assert HalvingBatches(work)(torch.arange(8)).tolist() == list(range(8))

import pytest
import torch
from toy_training import CPU, pictures

from labelsift.engine import fixed_layers
from labelsift.engine.images import TrainingImages
from labelsift.models.preprocessing import Normalise, Preprocessing

STEPS = Preprocessing(8, (0.5,) * 3, (0.5,) * 3)
ROWS = torch.tensor([5, 0, 17])


@pytest.fixture
def parts(tmp_path):
    images, layer = TrainingImages(*pictures(tmp_path, 20)[:2], STEPS), Normalise(STEPS)
    passed = []
    layer.register_forward_hook(lambda _, __, output: passed.append(len(output)))
    (pixels,) = images.batches([ROWS], CPU)
    return fixed_layers.FixedOutputs(images, layer, torch.float32), pixels / 127.5 - 1, passed


def test_outputs_are_computed_once_and_mirrored_by_the_draws(parts):
    outputs, expected, passed = parts
    draws = torch.ones(20, 5).index_fill(0, torch.tensor(0), 0)
    (mixed,) = outputs.batches([ROWS], CPU, "shift", draws)
    passed.clear()
    (plain,) = outputs.batches([ROWS], CPU)
    assert not passed
    torch.testing.assert_close(plain, expected)
    torch.testing.assert_close(mixed, torch.stack([expected[0], expected[1].flip(2), expected[2]]))


def test_above_the_memory_limit_they_are_computed_for_each_batch(parts, monkeypatch):
    monkeypatch.setattr(fixed_layers, "HOST_MEMORY_LIMIT", 1000)
    outputs, expected, passed = parts
    for batch in outputs.batches([ROWS, ROWS], CPU):
        torch.testing.assert_close(batch, expected)
    assert passed == [1, 3, 3]

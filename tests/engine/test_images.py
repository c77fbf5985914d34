import numpy as np
import pytest
import torch
from PIL import Image
from toy_training import CPU, pictures

from labelsift.engine.augment import DRAWS, imagenet_crop, shift_and_flip
from labelsift.engine.images import BATCHES_AHEAD, TrainingImages
from labelsift.errors import LabelsiftError
from labelsift.models.preprocessing import Preprocessing

STEPS = Preprocessing(16, (0.5,) * 3, (0.5,) * 3)


@pytest.mark.parametrize("augmentation", [None, "shift"])
def test_streamed_batches_equal_those_from_memory(augmentation, tmp_path):
    store, paths, _ = pictures(tmp_path)
    generator = torch.Generator().manual_seed(0)
    batches = torch.randperm(len(paths), generator=generator).split(7)
    draws = torch.rand(len(paths), DRAWS, generator=generator)
    held, streamed = (
        list(TrainingImages(store, paths, STEPS, limit).batches(batches, CPU, augmentation, draws))
        for limit in (2**30, 0)
    )
    torch.testing.assert_close(held, streamed, rtol=0, atol=0)
    assert held[0].dtype == torch.uint8


def test_streaming_reads_only_a_little_ahead(tmp_path, monkeypatch):
    store, paths, _ = pictures(tmp_path)
    read, seen = store.read, []
    monkeypatch.setattr(store, "read", lambda path: seen.append(path) or read(path))
    batches = TrainingImages(store, paths, STEPS, 0).batches(torch.arange(48).split(4), CPU)
    next(batches)
    batches.close()
    assert 4 <= len(seen) <= 4 * (1 + BATCHES_AHEAD)


def test_an_image_that_has_gone_is_named(tmp_path):
    store, paths, _ = pictures(tmp_path)
    (tmp_path / "7.png").unlink()
    with pytest.raises(LabelsiftError, match=r"7\.png can no longer be read"):
        next(TrainingImages(store, paths, STEPS).batches([torch.arange(4)], CPU))


def test_shift_and_flip_equal_numpy():
    pixels = np.random.default_rng(0).integers(0, 256, (2, 3, 16, 16), dtype=np.uint8)
    draws = torch.tensor([[0.0, 0.99, 0.9], [0.5, 0.2, 0.1]])
    padded = np.pad(pixels, [(0, 0), (0, 0), (2, 2), (2, 2)], "reflect")
    expected = [padded[0, :, 0:16, 4:20], padded[1, :, 2:18, 1:17][:, :, ::-1]]
    np.testing.assert_equal(shift_and_flip(torch.from_numpy(pixels), draws).numpy(), expected)


def test_imagenet_crops_take_8_to_100_percent_of_the_picture():
    ramp = np.indices((250, 250)).astype(np.uint8)
    image = Image.fromarray(np.dstack([ramp[0], ramp[1], ramp[0]]))
    steps = Preprocessing(125, (0.5,) * 3, (0.5,) * 3)

    def area(scale):
        crop = imagenet_crop(image, steps, [0.5, 0.5, 0.9, scale, 0.5])
        return (int(np.ptp(crop[0])) + 1) * (int(np.ptp(crop[1])) + 1) / 250**2

    assert [area(0), area(0.9999)] == pytest.approx([0.08, 1], rel=0.04)

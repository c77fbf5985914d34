"""Small files in the layouts that the sets are published in."""

import pickle

import numpy as np
import pytest
import scipy.io
import torch
from PIL import Image
from torchvision import datasets

from labelsift.bench.published import read_published
from labelsift.bench.sources import Sources
from labelsift.data.decode import decode
from labelsift.errors import LabelsiftError

IMAGES = np.random.default_rng(0).integers(256, size=(10, 32, 32, 3), dtype=np.uint8)
LABELS = [0, 1] * 5
TABBY, BEAGLE, LEMON = "n02123045", "n02088364", "n07749582"


@pytest.fixture
def root(tmp_path):
    folder = tmp_path / "sets"
    rows = IMAGES.transpose(0, 3, 1, 2).reshape(10, -1)
    batches = [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]
    files = {
        **{f"cifar-10-batches-py/{name}": {"data": rows, "labels": LABELS} for name in batches},
        "cifar-10-batches-py/batches.meta": {"label_names": ["cat", "truck"]},
        "cifar-100-python/train": {"data": rows, "fine_labels": LABELS},
        "cifar-100-python/test": {"data": rows, "fine_labels": LABELS},
        "cifar-100-python/meta": {"fine_label_names": ["apple", "pickup_truck"]},
    }
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(pickle.dumps(content))
    for split in ("train", "extra", "test"):
        digits = {"X": IMAGES.transpose(1, 2, 3, 0), "y": np.array([[10], [7]] * 5)}
        scipy.io.savemat(folder / f"{split}_32x32.mat", digits)
    names = {TABBY: ("tabby",), BEAGLE: ("beagle",), LEMON: ("lemon",)}
    torch.save((names, []), folder / "meta.bin")
    for split in ("train", "val"):
        for wnid in names:
            (folder / split / wnid).mkdir(parents=True)
            Image.fromarray(IMAGES[0]).save(folder / split / wnid / f"{wnid}_1.JPEG")
    return folder


@pytest.fixture
def any_checksum(monkeypatch):
    for module in (datasets.cifar, datasets.svhn):
        monkeypatch.setattr(module, "check_integrity", lambda *_: True)


@pytest.mark.parametrize(
    ("name", "size", "classes"),
    [
        ("cifar10", 50, ["cat", "truck"]),
        ("cifar100", 10, ["apple", "pickup_truck"]),
        ("svhn", 20, ["0", "7"]),
    ],
)
def test_pixels_and_labels_come_back(name, size, classes, root, any_checksum):
    for part, count in zip(read_published(name, root), (size, 10), strict=True):
        assert part.labels["label"] == classes * (count // 2)
        assert np.array_equal([decode(part.store.read(path)) for path in part.paths[-10:]], IMAGES)


def test_imagenet_is_tested_on_its_validation_set(root):
    for part, split in zip(read_published("imagenet", root), ("train", "val"), strict=True):
        assert part.labels["label"] == [BEAGLE, TABBY, LEMON]
        assert (
            part.store.read(part.paths[2])
            == (root / split / LEMON / f"{LEMON}_1.JPEG").read_bytes()
        )


def test_outsiders_are_found_beside_the_data_less_the_overlapping_classes(root, any_checksum):
    sources = Sources(root, "cifar10", None, ["cifar100", "imagenet"], {})
    for name, left in (("cifar100", {"apple"}), ("imagenet", {BEAGLE, LEMON})):
        assert set(sources.outsiders(name, ["cat", "truck"], 99).images.labels["label"]) == left


def test_an_experiment_takes_its_own_set_from_a_folder_of_several(
    bench, root, tmp_path, any_checksum
):
    bench("a2nl-table1b", data=root, out=tmp_path / "out", method="cross-entropy")
    page = (tmp_path / "out/a2nl-table1b-smoke.md").read_text("utf-8")
    assert "data is SVHN" in page
    assert "18 trained on, 2 held out, 10 tested" in page


def test_files_with_other_checksums_are_never_unpickled(root, monkeypatch):
    monkeypatch.delattr(pickle, "load")
    with pytest.raises(LabelsiftError, match=r"CIFAR-10 in .* is incomplete or damaged.*download"):
        read_published("cifar10", root)

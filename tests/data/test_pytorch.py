import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import Subset, TensorDataset
from torchvision.datasets import ImageFolder

from labelsift.data import from_torch_dataset
from labelsift.data.decode import decode
from labelsift.errors import LabelsiftError

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 5, 3), np.uint8)
TENSOR = torch.from_numpy(PIXELS).permute(2, 0, 1)


def test_an_image_folder_is_read_in_place(make, tmp_path, labels_of):
    folder = ImageFolder(make("cat/a.png", "cat/b.png", "dog/c.png"))
    dataset = from_torch_dataset(Subset(folder, [2, 0]), tmp_path / "copies")
    assert labels_of(dataset) == {"cat/a.png": "cat", "dog/c.png": "dog"}
    assert dataset.store.root == folder.root
    assert not (tmp_path / "copies").exists()


@pytest.mark.parametrize(
    "image", [Image.fromarray(PIXELS), PIXELS, PIXELS / 255, TENSOR, TENSOR / 255]
)
def test_other_images_are_copied_exactly(tmp_path, image):
    dataset = from_torch_dataset([(image, "b"), (image, 7)], tmp_path)
    assert dataset.labels == {"label": ["b", "7"]}
    assert np.array_equal(decode(dataset.store.read(dataset.paths[1])), PIXELS)


def test_class_names_and_unlabelled_items(tmp_path):
    source = TensorDataset(torch.zeros(3, 1, 4, 4), torch.tensor([1, -1, 0]))
    source.classes = ["zero", "one"]
    assert from_torch_dataset(source, tmp_path).labels == {"label": ["one", None, "zero"]}


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        ([(TENSOR / 128 - 1, 0)], "Remove Normalize"),
        ([(torch.zeros(10), 0)], "no image"),
        ([TENSOR], "yield .image, label."),
        ([(TENSOR, torch.tensor([0, 1]))], "one class"),
        (iter([]), "has a length"),
    ],
)
def test_refusals(tmp_path, dataset, message):
    with pytest.raises(LabelsiftError, match=message):
        from_torch_dataset(dataset, tmp_path)

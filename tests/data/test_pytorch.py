import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import Subset, TensorDataset
from torchvision.datasets import ImageFolder, Imagenette, OxfordIIITPet

from labelsift.config import Settings
from labelsift.data import from_torch_dataset
from labelsift.data.decode import decode
from labelsift.data.inputs import read_training_set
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


def test_classes_that_are_tuples_of_synonyms(make, tmp_path):
    root = make("imagenette2/train/n01440764/a.jpeg", "imagenette2/train/n03000684/b.jpeg")
    assert from_torch_dataset(Imagenette(root), tmp_path).labels["label"] == ["tench", "chain saw"]
    like_imagenet = ImageFolder(make("a/1.png", "b/2.png", "c/3.png", root="imagenet"))
    like_imagenet.classes = [("crane",), ("tench", "Tinca tinca"), ("crane",)]
    labels = from_torch_dataset(like_imagenet, tmp_path).labels
    assert labels["label"] == ["crane (0)", "tench", "crane (2)"]


@pytest.mark.parametrize(
    ("kind", "labels"),
    [("category", ["Bengal", "Birman", "Pug"]), ("binary-category", ["Cat", "Cat", "Dog"])],
)
def test_each_kind_of_pet_target_has_its_names(make, tmp_path, kind, labels):
    root = make(*(f"oxford-iiit-pet/images/{name}_1.jpg" for name in ("Bengal", "Birman", "pug")))
    (folder := root / "oxford-iiit-pet/annotations").mkdir()
    (folder / "trainval.txt").write_text("Bengal_1 1 1 1\nBirman_1 2 1 2\npug_1 3 2 1\n")
    pets = OxfordIIITPet(root, target_types=kind)
    assert from_torch_dataset(pets, tmp_path).labels["label"] == labels


def test_class_numbers_are_those_of_class_to_idx(tmp_path):
    source = TensorDataset(torch.zeros(2, 1, 4, 4), torch.tensor([0, 1]))
    source.classes, source.class_to_idx = ["bar", "barn"], {"barn": 0, "bar": 1}
    assert from_torch_dataset(source, tmp_path).labels["label"] == ["barn", "bar"]


@pytest.mark.parametrize(
    ("targets", "labels"),
    [([0, 0, 1, 1, 2], "aabbc"), ([0, 0, 0, 0, 1], "00001")],
    ids=["planted noise", "merged classes"],
)
def test_a_subclass_of_image_folder_is_asked_for_its_items(make, tmp_path, targets, labels):
    class Changed(ImageFolder):
        def __getitem__(self, index):
            return PIXELS, targets[index]

    folder = Changed(make("a/1.png", "a/2.png", "a/3.png", "b/4.png", "c/5.png"))
    dataset = from_torch_dataset(folder, tmp_path / "copies")
    assert dataset.labels["label"] == list(labels)
    assert np.array_equal(decode(dataset.store.read(dataset.paths[0])), PIXELS)


def test_an_image_folder_is_read_through_the_users_loader(make, tmp_path):
    folder = ImageFolder(make("a/1.png", "b/2.png"), loader=lambda path: PIXELS)
    dataset = from_torch_dataset(folder, tmp_path / "copies")
    assert np.array_equal(decode(dataset.store.read(dataset.paths[0])), PIXELS)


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


@pytest.mark.parametrize(("keep_case", "classes"), [(None, {"aa", "b"}), (True, {"Aa", "aa", "b"})])
def test_the_setting_on_case_holds_for_a_dataset(tmp_path, keep_case, classes):
    items = [(PIXELS, label) for label in ("Aa", "aa", "aa", "b")]
    train = read_training_set(items, None, Settings(keep_case=keep_case), lambda: tmp_path).train
    assert set(train.labels["label"]) == classes

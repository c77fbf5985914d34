"""CIFAR-10, CIFAR-100, SVHN and ImageNet as their authors publish them, read by torchvision."""

import io
import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from labelsift.data import Dataset, ImageStore
from labelsift.errors import LabelsiftError


class Published(NamedTuple):
    title: str
    marker_files: tuple[str, ...]  # a folder that holds one of these holds the set
    how_to_get: str


def _download(call: str) -> str:
    return f'run python -c "from torchvision import datasets; {call}"'


SETS = {
    "cifar10": Published(
        "CIFAR-10", ("cifar-10-batches-py",), _download("datasets.CIFAR10('DIR', download=True)")
    ),
    "cifar100": Published(
        "CIFAR-100", ("cifar-100-python",), _download("datasets.CIFAR100('DIR', download=True)")
    ),
    "svhn": Published(
        "SVHN",
        ("train_32x32.mat",),
        _download("[datasets.SVHN('DIR', s, download=True) for s in ('train', 'extra', 'test')]"),
    ),
    "imagenet": Published(
        "ImageNet",
        ("meta.bin", "ILSVRC2012_devkit_t12.tar.gz"),
        "put ILSVRC2012_devkit_t12.tar.gz, ILSVRC2012_img_train.tar and ILSVRC2012_img_val.tar "
        "from image-net.org in DIR",
    ),
}

# The ImageNet classes, by number, that are kinds of a CIFAR-10 class.
IMAGENET_KINDS = {
    "airplane": [404, 895],
    "automobile": [407, 436, 468, 511, 609, 627, 656, 661, 751, 817],
    "bird": [*range(7, 25), *range(80, 101), *range(127, 147)],
    "cat": [*range(281, 286)],
    "dog": [*range(151, 269)],
    "frog": [30, 31, 32],
    "horse": [339, 603],
    "ship": [403, 472, 484, 510, 554, 576, 625, 628, 724, 780, 814, 833, 871, 913, 914],
    "truck": [555, 569, 675, 717, 734, 864, 867],
}


class ArrayStore(ImageStore):
    """Images in memory; a path is a row number."""

    def __init__(self, root: Path, images: np.ndarray) -> None:
        super().__init__(root)
        self._images = images

    def read(self, path: str) -> bytes:
        return as_file(Image.fromarray(self._images[int(path)]))


def as_file(image: Image.Image) -> bytes:
    """Encode as BMP: without compression, the bytes and their digest are the same everywhere."""
    content = io.BytesIO()
    image.save(content, "BMP")
    return content.getvalue()


def published_in(folder: Path) -> list[str]:
    return [
        name
        for name in SETS
        if any((folder / marker).exists() for marker in SETS[name].marker_files)
    ]


def read_published(name: str, folder: Path) -> tuple[Dataset, Dataset]:
    """Return the training set and the test set."""
    try:
        return _split(name, folder, train=True), _split(name, folder, train=False)
    except (RuntimeError, OSError) as error:
        raise LabelsiftError(
            f"{SETS[name].title} in {folder} is incomplete or damaged. To get it, "
            f"{SETS[name].how_to_get}."
        ) from error


def imagenet_kinds_of(classes: Collection[str], pool: Collection[str | None]) -> list[str]:
    """Return WordNet ids that overlap `classes`, if the `pool`'s classes go by such ids."""
    numbers = [number for name in classes for number in IMAGENET_KINDS.get(name.lower(), ())]
    if not (numbers and any(re.fullmatch(r"n\d{8}", name or "") for name in pool)):
        return []
    from timm.data import ImageNetInfo

    return list(map(ImageNetInfo().index_to_label_name, numbers))


def _split(name: str, folder: Path, train: bool) -> Dataset:
    from torchvision import datasets

    if name == "imagenet":
        dataset = datasets.ImageNet(folder, "train" if train else "val")
        paths = [Path(file).relative_to(folder).as_posix() for file, _ in dataset.samples]
        return Dataset(
            ImageStore(folder), paths, {"label": [dataset.wnids[t] for t in dataset.targets]}
        )
    if name == "svhn":
        extra = ["extra"] if (folder / "extra_32x32.mat").exists() else []
        parts = [datasets.SVHN(folder, s) for s in (["train", *extra] if train else ["test"])]
        images = np.concatenate([part.data for part in parts]).transpose(0, 2, 3, 1)
        labels: list[str | None] = [str(digit) for part in parts for digit in part.labels]
    else:
        dataset = (datasets.CIFAR10 if name == "cifar10" else datasets.CIFAR100)(folder, train)
        images, labels = dataset.data, [dataset.classes[target] for target in dataset.targets]
    paths = [f"{row:07}" for row in range(len(images))]
    return Dataset(ArrayStore(folder, images), paths, {"label": labels})

"""Map-style PyTorch datasets of (image, label), read without importing torch."""

import io
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from labelsift.data.assembly import training_set
from labelsift.data.dataset import Dataset
from labelsift.data.decode import to_rgb
from labelsift.data.store import ImageStore, representable
from labelsift.data.tables.labels import Rows
from labelsift.data.tables.table import as_text, check_size
from labelsift.errors import LabelsiftError
from labelsift.files import write_atomically
from labelsift.progress import track

_CHANNELS = (1, 3, 4)


def from_torch_dataset(
    dataset: Any, folder: Path, *, unlabeled: Collection[str] = (), keep_case: bool | None = None
) -> Dataset:
    """Read an ImageFolder where it lies; write item i of any other to `folder` as a PNG named i."""
    indexed = hasattr(dataset, "__len__") and hasattr(dataset, "__getitem__")
    if not indexed or isinstance(dataset, Mapping | bytes) or not len(dataset):
        raise LabelsiftError(
            f"Cannot read images from this {type(dataset).__name__}. Give a folder, a DataFrame, a "
            "Hugging Face dataset, or a dataset that has a length "
            "and yields (image, label) for each index."
        )
    check_size("The dataset", len(dataset), len(dataset))
    base, indices = dataset, list(range(len(dataset)))
    while type(base).__name__ == "Subset":
        base, indices = base.dataset, [int(base.indices[i]) for i in indices]
    relabel = getattr(base, "target_transform", None)
    if paths := _files(base, indices):
        root, targets = Path(base.root), [base.samples[i][1] for i in indices]
        targets = list(map(relabel, targets)) if relabel else targets
    else:
        root, (paths, targets) = folder, _write(dataset, folder)
    targets = list(map(_single, targets))
    # Once the targets are renumbered, they no longer point into the dataset's list of classes.
    names = {} if relabel or _is_renumbered(base, indices, targets) else _class_names(base)
    rows = Rows(paths, {"label": [_label(target, names) for target in targets]})
    return training_set(ImageStore(root), rows, unlabeled, keep_case)


def _files(dataset: Any, indices: list[int]) -> list[str] | None:
    """Return paths relative to the root, if the items are those files, as in an ImageFolder.

    A subclass with its own `__getitem__`, or a loader of the user's, may yield something else.
    """
    makers = type(dataset).__getitem__, getattr(dataset, "loader", None)
    if not all(getattr(maker, "__module__", "").startswith("torchvision.") for maker in makers):
        return None
    try:
        files = [Path(dataset.samples[i][0]).relative_to(dataset.root) for i in indices]
    except (AttributeError, LookupError, TypeError, ValueError):
        return None
    return [representable(file.as_posix()) for file in files]


def _write(dataset: Any, folder: Path) -> tuple[list[str], list[Any]]:
    paths, targets = [], []
    with track("Copying images", len(dataset)) as advance:
        for number in range(len(dataset)):
            item = dataset[number]
            if not isinstance(item, tuple | list) or len(item) < 2:
                raise LabelsiftError(
                    f"Item {number} of the dataset is a {type(item).__name__}. "
                    "Make it yield (image, label)."
                )
            content = io.BytesIO()
            picture_of(item[0], f"Item {number} of the dataset").save(
                content, "PNG", compress_level=1, icc_profile=None
            )
            paths.append(f"{number:07}.png")
            targets.append(item[1])
            write_atomically(folder / paths[-1], content.getvalue())
            advance(1)
    return paths, targets


def picture_of(image: Any, name: str) -> Image.Image:
    """Return a PIL image, an array or a tensor in RGB. `name` is for messages."""
    if isinstance(image, Image.Image):
        return to_rgb(image)
    is_tensor = hasattr(image, "detach")
    if is_tensor:
        image = (image.float() if image.is_floating_point() else image).detach().cpu().numpy()
    pixels = np.asarray(image if hasattr(image, "shape") else None)
    shape = pixels.shape
    if len(shape) == 3 and shape[0] in _CHANNELS and (is_tensor or shape[2] not in _CHANNELS):
        pixels = pixels.transpose(1, 2, 0)
    shaped = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in _CHANNELS)
    if not (shaped and pixels.size and pixels.dtype.kind in "buif"):
        raise LabelsiftError(
            f"{name} is no image: it has shape {shape} and type "
            f"{pixels.dtype}. Give PIL images, or arrays with 1, 3 or 4 channels."
        )
    scaled = pixels * 255.0 if pixels.dtype.kind in "bf" else pixels
    if not (scaled.min() > -0.5 and scaled.max() < 255.5):
        raise LabelsiftError(
            f"{name} has values from {pixels.min():.3g} to "
            f"{pixels.max():.3g}, so it looks normalised. Remove Normalize from its transform: "
            "images must be PIL images, integers from 0 to 255 or floats from 0 to 1."
        )
    pixels = scaled.round().astype(np.uint8)
    return to_rgb(Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels))


def _single(target: Any) -> Any:
    """Return the target as one plain number or name."""
    target = target.tolist() if hasattr(target, "tolist") else target
    if isinstance(target, list | tuple) and len(target) == 1:
        target = target[0]
    if isinstance(target, list | tuple | dict | Image.Image):
        raise LabelsiftError(
            f"A label of the dataset is {str(target)[:60]}. Yield one class number or name."
        )
    return target


def _is_renumbered(dataset: Any, indices: list[int], targets: list[Any]) -> bool:
    """Whether most images of some class in `dataset.targets` are yielded under another number.

    A `__getitem__` that changes a minority of the labels, to plant noise, keeps the numbering.
    """
    try:
        stored = [int(dataset.targets[i]) for i in indices]
    except (AttributeError, LookupError, TypeError, ValueError, RuntimeError):
        return False
    pairs = Counter(zip(stored, targets, strict=True))
    return any(
        isinstance(yielded, int) and yielded >= 0 and count > pairs[number, number]
        for (number, yielded), count in pairs.items()
    )


def _class_names(dataset: Any) -> dict[int, str]:
    """Return a distinct name for each class number, from the attributes that torchvision uses."""
    # OxfordIIITPet keeps the names of its second kind of target apart.
    prefix = "bin_" if getattr(dataset, "_target_types", None) == ["binary-category"] else ""
    classes = list(getattr(dataset, f"{prefix}classes", getattr(dataset, "categories", ())))
    numbers = getattr(dataset, f"{prefix}class_to_idx", None)
    if classes and all(isinstance(synonyms, tuple) for synonyms in classes):
        # ImageNet has two classes "crane", and both "Cardigan", a dog, and "cardigan".
        names = [as_text(synonyms[0]) for synonyms in classes]
        uses = Counter(name.casefold() for name in names)
        return {
            number: name if uses[name.casefold()] == 1 else f"{name} ({number})"
            for number, name in enumerate(names)
        }
    # In Places365, `classes` is sorted by name and only `class_to_idx` has the numbers.
    if isinstance(numbers, Mapping) and (not classes or set(classes) == set(numbers)):
        return {number: as_text(name) for name, number in numbers.items()}
    return dict(enumerate(map(as_text, classes)))


def _label(target: Any, names: dict[int, str]) -> str:
    if type(target) is not int:
        return as_text(target)
    return "" if target < 0 else names.get(target, as_text(target))  # negative: no label

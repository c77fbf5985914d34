"""The part of an image set that an experiment uses, with a digest of what is in it."""

import hashlib
import json
from dataclasses import dataclass

import numpy as np
from sklearn.model_selection import GroupShuffleSplit

from labelsift.data import Dataset, UnreadableImage
from labelsift.data.decode import decode
from labelsift.data.wording import count, some
from labelsift.errors import LabelsiftError
from labelsift.progress import say, track


@dataclass(frozen=True)
class Sample:
    images: Dataset  # all readable
    digest: str  # of contents, labels and groups, in order; not of the paths


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


def first_labels(images: Dataset) -> list[str | None]:
    return next(iter(images.labels.values()))


def take(images: Dataset, rows: np.ndarray) -> Dataset:
    return Dataset(
        images.store,
        [images.paths[row] for row in rows],
        {name: [texts[row] for row in rows] for name, texts in images.labels.items()},
        images.groups and [images.groups[row] for row in rows],
    )


def draw(images: Dataset, most: int | None) -> Sample:
    """Draw a random part of the decodable images, the same whatever the seed of a cell."""
    images = take(images, np.sort(np.random.default_rng(0).permutation(len(images))[:most]))
    contents, unreadable = hashlib.sha256(), {}
    with track("Checking images", len(images)) as advance:
        for path in images.paths:
            try:
                content = images.store.read(path)
                decode(content, shorter_side=1)
                contents.update(hashlib.sha256(content).digest())
            except UnreadableImage as error:
                unreadable[path] = str(error)
            advance(1)
    if unreadable:
        say(f"Left out {count(len(unreadable), 'unreadable image')}: {some(unreadable, 3)}.")
    images = images.without(unreadable)
    return Sample(images, digest_of([contents.hexdigest(), images.labels, images.groups]))


def group_numbers(images: Dataset) -> np.ndarray:
    """Number the groups. An image without a group is a group of its own."""
    numbers: dict[str | int, int] = {}
    groups = enumerate(images.groups or [None] * len(images))
    return np.array([numbers.setdefault(group or row, len(numbers)) for row, group in groups])


def split(images: Dataset, share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows that stay, and those of a `share` of the groups, which are set aside."""
    groups = group_numbers(images)
    if len(set(groups)) < 2:
        raise LabelsiftError(
            "There are too few images or groups to set some aside. "
            "Give more, or leave out --group-column."
        )
    return next(
        GroupShuffleSplit(1, test_size=share, random_state=seed).split(groups, None, groups)
    )

"""A training set with planted noise, its held-out part and its test set."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from labelsift import noise
from labelsift.audit.records import NO_LABEL, Labels
from labelsift.bench.experiment import Spec
from labelsift.bench.published import as_file
from labelsift.bench.samples import Sample, digest_of, group_numbers, split, take
from labelsift.bench.sources import Sources
from labelsift.data import Dataset, ImageStore, encode
from labelsift.data.decode import decode
from labelsift.errors import LabelsiftError


@dataclass(frozen=True)
class Part:
    """Images, and the labels that predictions on them are scored against."""

    store: ImageStore
    paths: list[str]
    labels: np.ndarray  # (n, attributes); NO_LABEL is not scored


class NoisyTask:
    """The splits and the planted noise of one seed. Making one reads no images."""

    def __init__(self, sources: Sources, spec: Spec, seed: int) -> None:
        self.seed = seed
        sizes = spec.train_images, spec.test_images, spec.classes
        train, test = sources.train_and_test(None, *sizes)
        self.images, self.test_images = train.images, test.images
        self.classes = classes_of(train.images)
        self.true = numbered(train.images, self.classes)
        rates = {kind: rate for kind, rate in spec.noise.items() if np.any(rate)}
        self.pool = self._pool(sources, spec) if "outsider" in rates else None
        pool_size = len(self.pool.images) if self.pool else 0
        self.noise = noise.plant(self.true, rates, pool_size=pool_size, seed=seed)
        self.rows, self.held_out_rows = split(train.images, spec.held_out, seed)
        if spec.clean_only:
            self.rows = self.rows[(self.noise.kinds[self.rows] == "clean").all(1)]
        self.identity: dict[str, Any] = {
            "train": train.digest,
            "test": test.digest,
            "outsiders": self.pool and self.pool.digest,
            "noise": rates,
            "held_out": spec.held_out,
            "clean_only": spec.clean_only,
            "seed": seed,
        }

    def _pool(self, sources: Sources, spec: Spec) -> Sample:
        if spec.outsiders is None:
            raise LabelsiftError(
                'The experiment plants outsiders and names no set. Add outsiders = "cifar100".'
            )
        return sources.outsiders(spec.outsiders, next(iter(self.classes.values())), len(self.true))

    def unseen(self, sample: Sample) -> Sample:
        """Return `sample` without the images that were planted as outsiders."""
        if not self.pool or self.pool.images.store is not sample.images.store:
            return sample
        planted = {self.pool.images.paths[row] for row in self.noise.outsiders if row >= 0}
        rows = np.flatnonzero([path not in planted for path in sample.images.paths])
        return Sample(take(sample.images, rows), digest_of([sample.digest, rows.tolist()]))

    def transitions(self) -> list[list[float]]:
        """Return the first attribute's true transition matrix, from the planted rates."""
        rates, same = self.identity["noise"], np.eye(len(next(iter(self.classes.values()))))
        even, pair = (np.ravel(rates.get(kind, 0))[0] for kind in ("symmetric", "pair"))
        others = even * (1 - same) / (len(same) - 1) + pair * np.roll(same, 1, axis=1)
        return ((1 - even - pair) * same + others).tolist()

    @property
    def noisy(self) -> np.ndarray:
        """The mask of training rows whose first attribute is noisy. It is for scoring only."""
        return self.noise.kinds[self.rows, 0] != "clean"

    def labels(self, trusted_share: float) -> list[Labels]:
        """Return the labels that a method gets. A random share of them are trusted labels."""
        given, true = self.noise.labels[self.rows], self.true[self.rows]
        replaced = (self.noise.kinds[self.rows] != "clean") & (given == true)
        order = np.random.default_rng([self.seed, 2]).permutation(len(given))
        trusted = order < round(trusted_share * len(given))
        groups = group_numbers(self.images)[self.rows]
        labels = []
        for column, names in enumerate(self.classes.values()):
            truth = np.where(replaced[:, column], len(names), true[:, column])
            trusted_labels = np.where(trusted, truth, NO_LABEL)
            labels.append(Labels(given[:, column].copy(), len(names), trusted_labels, groups))
        return labels

    def parts(self, side: int) -> tuple[Part, Part, Part]:
        """Return the training, held-out and test images, for a network of `side` pixels."""
        store = _NoisyStore(self, side)
        train, held_out = (
            Part(store, [self.images.paths[row] for row in rows], self.noise.labels[rows])
            for rows in (self.rows, self.held_out_rows)
        )
        return train, held_out, clean_part(self.test_images, self.classes)

    def content(self, row: int, side: int) -> bytes:
        """Return the file that the methods get in this row."""
        if self.pool and (outsider := self.noise.outsiders[row]) >= 0:
            return self.pool.images.store.read(self.pool.images.paths[outsider])
        content = self.images.store.read(self.images.paths[row])
        if (kind := str(self.noise.kinds[row, 0])) in ("clean", "symmetric", "pair"):
            return content
        image = decode(content, side)
        if min(image.size) > side:  # shrinking afterwards would average the damage away
            image = ImageOps.cover(image, (side, side), Image.Resampling.BICUBIC)
        return as_file(noise.damage(image, kind, seed=self.seed * len(self.true) + row))


class _NoisyStore(ImageStore):
    def __init__(self, task: NoisyTask, side: int) -> None:
        super().__init__(task.images.store.root)
        self._task, self._side = task, side
        self._rows = {path: row for row, path in enumerate(task.images.paths)}

    def read(self, path: str) -> bytes:
        return self._task.content(self._rows[path], self._side)


def classes_of(images: Dataset) -> dict[str, list[str]]:
    return {name: encode(texts, name)[0] for name, texts in images.labels.items()}


def numbered(images: Dataset, classes: dict[str, list[str]]) -> np.ndarray:
    columns = []
    for attribute, names in classes.items():
        places: dict[str | None, int] = {name: place for place, name in enumerate(names)}
        columns.append([places.get(text, NO_LABEL) for text in images.labels[attribute]])
    return np.array(columns, np.int64).T


def clean_part(images: Dataset, classes: dict[str, list[str]]) -> Part:
    return Part(images.store, images.paths, numbered(images, classes))

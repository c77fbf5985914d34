"""From --data and --outsiders to the image sets that an experiment names."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from labelsift.bench.published import SETS, imagenet_kinds_of, published_in, read_published
from labelsift.bench.samples import Sample, draw, first_labels, split, take
from labelsift.data import Dataset, read_data
from labelsift.data.run_folders import is_run
from labelsift.errors import LabelsiftError
from labelsift.noise import usable_outsiders

TEST_SHARE = 0.2  # of a set that comes without a test split

SetLocation = tuple[Path, str | None]  # a folder, and which published set in it if any


class MissingSet(LabelsiftError):
    """The cells that need this set are left out; the others run."""


class Sources:
    """Reads each set once. `names` are the further sets of the experiment, in order."""

    def __init__(
        self,
        data: Path,
        paper_set: str,
        outsiders: Path | None,
        names: Sequence[str],
        columns: dict[str, Any],
    ) -> None:
        for folder in (data, outsiders):
            if folder is not None and not folder.exists():
                hint = f" {_how_to_get(paper_set)}" if folder is data and paper_set in SETS else ""
                raise LabelsiftError(f"There is no folder {folder}. Check the path.{hint}")
        published = published_in(data)
        if len(published) > 1 and paper_set not in published:
            raise LabelsiftError(
                f"{data} holds {', '.join(published)}, and the experiment is for "
                f"{paper_set or 'a set of your own'}. {_how_to_get(paper_set)}"
            )
        self._data: SetLocation = (
            data,
            paper_set if paper_set in published else next(iter(published), None),
        )
        self._columns = columns
        self._places = {name: _find(name, data, outsiders) for name in names}
        if outsiders and names and not any(_find(name, outsiders, outsiders) for name in names):
            self._places[names[0]] = (outsiders, next(iter(published_in(outsiders)), None))
        self._read, self._drawn = cache(self._read_place), cache(self._draw)
        self._pool = cache(self._draw_pool)

    def describe(self) -> dict[str, str]:
        """Return the name of the published set or the folder that was used for each set."""
        return {
            name: SETS[place[1]].title if place[1] else f"the folder {place[0].resolve().name}"
            for name, place in {"data": self._data, **self._places}.items()
            if place
        }

    def train_and_test(
        self,
        name: str | None,
        train_images: int | None,
        test_images: int | None,
        classes: int | None,
    ) -> tuple[Sample, Sample]:
        """Return both splits of the further set `name`, or of --data."""
        place = self._data if name is None else self._place(name)
        return self._drawn(place, train_images, test_images, classes)

    def outsiders(self, name: str, known: Sequence[str], most: int) -> Sample:
        return self._pool(self._place(name), tuple(known), most)

    def _place(self, name: str) -> SetLocation:
        if place := self._places[name]:
            return place
        raise MissingSet(
            f"The image set {name} is missing. {_how_to_get(name)} Then give --outsiders DIR."
        )

    def _read_place(self, place: SetLocation) -> tuple[Dataset, Dataset | None]:
        folder, name = place
        if name:
            return read_published(name, folder)
        return read_data(folder, skip=is_run, **(self._columns if place == self._data else {}))

    def _draw(
        self,
        place: SetLocation,
        train_images: int | None,
        test_images: int | None,
        classes: int | None,
    ) -> tuple[Sample, Sample]:
        train, test = self._read(place)
        if test is None:
            train, test = (take(train, rows) for rows in split(train, TEST_SHARE, seed=0))
        names = sorted(filter(None, set(first_labels(train))))
        chosen = {names[i] for i in np.random.default_rng(0).permutation(len(names))[:classes]}
        train, test = (
            take(part, np.flatnonzero([text in chosen for text in first_labels(part)]))
            for part in (train, test)
        )
        if not len(test):
            raise LabelsiftError(
                f"No test image in {place[0]} is of a training class. Give a larger test split."
            )
        return draw(train, train_images), draw(test, test_images)

    def _draw_pool(self, place: SetLocation, known: tuple[str, ...], most: int) -> Sample:
        pool = self._read(place)[0]
        labels = first_labels(pool)
        overlapping = [*known, *imagenet_kinds_of(known, set(labels))]
        return draw(take(pool, usable_outsiders(labels, overlapping)), most)


def _find(name: str, data: Path, outsiders: Path | None) -> SetLocation | None:
    subfolder = [outsiders / name] if outsiders and (outsiders / name).is_dir() else []
    for folder in (*subfolder, outsiders, data):
        if folder and name in published_in(folder):
            return folder, name
        if folder in subfolder:
            return subfolder[0], None
    return None


def _how_to_get(name: str) -> str:
    folder = f"make DIR/{name} a folder with a subfolder for each class"
    if name not in SETS:
        return f"To use it, {folder}." if name else "Give the folder of one set."
    return f"To get {SETS[name].title}, {SETS[name].how_to_get}."

"""Seeded label noise of the kinds that the two papers plant."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from labelsift.data.classes import folded
from labelsift.data.decode import to_rgb
from labelsift.errors import LabelsiftError

__all__ = ["Noise", "damage", "plant", "usable_outsiders"]

_FLIPS = ("symmetric", "pair")
_DAMAGE = ("gaussian", "corruption", "resolution")
_REPLACEMENTS = ("outsider", *_DAMAGE)


class TooFewOutsiders(LabelsiftError):
    """The pool is smaller than the rate needs."""


@dataclass(frozen=True)
class Noise:
    """What `plant` chose.

    Attributes
    ----------
    labels : ndarray
        The given labels, in the shape of the true ones.
    kinds : ndarray
        "clean", or the kind of noise, in the same shape.
    outsiders : ndarray of shape (n,)
        The index in the pool of the image that replaces this one, or -1.
    """

    labels: np.ndarray
    kinds: np.ndarray
    outsiders: np.ndarray


def plant(
    labels: ArrayLike,
    rates: Mapping[str, float | Sequence[float]],
    *,
    pool_size: int = 0,
    seed: int = 0,
) -> Noise:
    """Choose which images get which noise: the same share of each class, and one kind at most.

    Parameters
    ----------
    labels : array-like of shape (n,) or (n, n_attributes)
        The true class numbers, negative where there is none. An image is replaced for all its
        attributes, and the replacements are spread evenly over the first attribute's classes.
    rates : dict
        The share for any of these kinds. With "symmetric" and "pair", the label becomes any other
        class, or the next one; they also take a list with a rate for each attribute. With
        "outsider", the label stays and an image of the pool takes its place. With "gaussian",
        "corruption" and "resolution", the label stays, and you pass the image to `damage`.
    pool_size : int, default 0
        The number of outsiders to draw from. None is used twice.
    seed : int, default 0
        The same seed gives the same noise.

    Returns
    -------
    Noise

    Examples
    --------
    >>> planted = noise.plant([0, 0, 1, 1], {"pair": 0.5})
    >>> sorted(planted.kinds.tolist())
    ['clean', 'clean', 'pair', 'pair']
    """
    true = np.asarray(labels)
    if true.dtype.kind not in "iu" or true.ndim not in (1, 2) or not true.size:
        raise LabelsiftError(
            f"The labels have shape {true.shape} and type {true.dtype}. Give class numbers: "
            "one for each image, or a row of them for each image."
        )
    given = true.reshape(len(true), -1).astype(np.int64)
    shares = _shares(rates, given.shape[1])
    random = np.random.default_rng(seed)
    kinds = np.full(given.shape, "clean", "U10")
    for rows in _shuffled_classes(given[:, 0], random):
        _assign_kinds(kinds, rows, len(rows), {kind: shares[kind][0] for kind in _REPLACEMENTS})
    for attribute, (column, kind) in enumerate(zip(given.T, kinds.T, strict=True)):
        for rows in _shuffled_classes(column, random):
            flips = {name: shares[name][attribute] for name in _FLIPS}
            _assign_kinds(kind, rows[kind[rows] == "clean"], len(rows), flips)
        _flip(column, kind, random)
    outsiders = _draw_outsiders(kinds[:, 0] == "outsider", pool_size, seed)
    return Noise(given.reshape(true.shape), kinds.reshape(true.shape), outsiders)


def damage(image: Image.Image, kind: str, *, seed: int = 0) -> Image.Image:
    """Return a damaged RGB copy of an image: type II noise of Wang et al., section 4.1.

    Parameters
    ----------
    image : PIL.Image.Image
        It is left as it is.
    kind : {"gaussian", "corruption", "resolution"}
        Add noise of mean 0.2 and deviation 1; make three quarters black or white; or keep 4 × 4
        pixels.
    seed : int, default 0
        The same seed gives the same damage.

    Examples
    --------
    >>> noise.damage(Image.new("L", (32, 32)), "gaussian").mode
    'RGB'
    """
    if kind not in _DAMAGE:
        raise LabelsiftError(f"There is no damage called {kind!r}. Use {', '.join(_DAMAGE)}.")
    image, random = to_rgb(image), np.random.default_rng(seed)
    if kind == "resolution":
        small = image.resize((4, 4), Image.Resampling.BOX)
        return small.resize(image.size, Image.Resampling.NEAREST)
    pixels = np.array(image)
    if kind == "gaussian":
        noisy = pixels + 255 * random.normal(0.2, 1.0, pixels.shape)
        return Image.fromarray(noisy.clip(0, 255).round().astype(np.uint8))
    height = round(image.height * random.uniform(0.75, 1))
    width = min(round(0.75 * image.height * image.width / height), image.width)
    top, left = random.integers([image.height - height + 1, image.width - width + 1])
    pixels[top : top + height, left : left + width] = random.choice([0, 255])
    return Image.fromarray(pixels)


def usable_outsiders(pool_labels: Sequence[str | None], known: Collection[str]) -> np.ndarray:
    """Return the indices of the pool's images whose class is neither known nor a kind of one.

    It goes by names alone: "pickup_truck" overlaps "truck", but "tabby" does not overlap "cat".

    Parameters
    ----------
    pool_labels : list of str or None
        The class of each image of the pool.
    known : collection of str
        The classes of the task, and any further names to leave out.

    Examples
    --------
    >>> noise.usable_outsiders(["pickup_truck", "apple"], ["truck", "ship"])
    array([1])
    """

    def words(name: str) -> tuple[str, ...]:
        return tuple(folded(name.replace("_", " ")).split())

    taken = set(map(words, known))
    overlapping = {
        name
        for name in set(pool_labels)
        if name and any(words(name)[start:] in taken for start in range(len(words(name))))
    }
    return np.flatnonzero([name not in overlapping for name in pool_labels])


def _shares(rates: Mapping[str, float | Sequence[float]], attributes: int) -> dict[str, np.ndarray]:
    shares = {kind: np.zeros(attributes) for kind in (*_FLIPS, *_REPLACEMENTS)}
    for kind, rate in rates.items():
        if kind not in shares:
            raise LabelsiftError(f"There is no noise called {kind!r}. Use {', '.join(shares)}.")
        values = np.asarray(rate)
        shapes = [(), (attributes,)] if kind in _FLIPS else [()]
        if values.dtype.kind not in "iuf" or values.shape not in shapes or not np.all(values >= 0):
            each = f", or a list of {attributes}: one for each attribute" if kind in _FLIPS else ""
            raise LabelsiftError(
                f"The rate of {kind} noise cannot be {rate!r}. Give a number from 0 to 1{each}."
            )
        shares[kind][:] = values
    if (total := np.sum(list(shares.values()), 0).max()) > 1 + 1e-9:
        raise LabelsiftError(f"The noise rates add up to {total:g}. Keep their sum at 1 or below.")
    return shares


def _shuffled_classes(labels: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
    rows = random.permutation(np.flatnonzero(labels >= 0))
    rows = rows[np.argsort(labels[rows], kind="stable")]
    return np.split(rows, np.flatnonzero(np.diff(labels[rows])) + 1)


def _assign_kinds(
    kinds: np.ndarray, rows: np.ndarray, class_size: int, shares: dict[str, float]
) -> None:
    ends = np.round(np.cumsum(list(shares.values())) * class_size).astype(int)
    for kind, chosen in zip(shares, np.split(rows, ends), strict=False):
        kinds[chosen] = kind


def _flip(labels: np.ndarray, kinds: np.ndarray, random: np.random.Generator) -> None:
    classes, rows = np.unique(labels[labels >= 0]), np.flatnonzero(np.isin(kinds, _FLIPS))
    if not len(rows):
        return
    if len(classes) < 2:
        raise LabelsiftError("A label cannot be flipped with only one class. Give two or more.")
    steps = np.where(kinds[rows] == "pair", 1, random.integers(1, len(classes), len(rows)))
    labels[rows] = classes[(np.searchsorted(classes, labels[rows]) + steps) % len(classes)]


def _draw_outsiders(replaced: np.ndarray, pool_size: int, seed: int) -> np.ndarray:
    if (needed := int(replaced.sum())) > pool_size:
        raise TooFewOutsiders(
            f"{needed:,} outsiders are needed and the pool has {pool_size:,}. "
            "Give more outsiders, or a lower rate."
        )
    outsiders = np.full(len(replaced), -1)
    # A stream of its own, so that a higher rate only adds to the outsiders of a lower one.
    outsiders[replaced] = np.random.default_rng([seed, 1]).permutation(pool_size)[:needed]
    return outsiders

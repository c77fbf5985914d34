"""Classifying new images with a run."""

from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from labelsift.data import list_images
from labelsift.data.run_folders import is_run
from labelsift.data.tag_format import TagFormat, cells_of_tags
from labelsift.errors import LabelsiftError
from labelsift.inference.new_images import is_path
from labelsift.inference.stored_model import LoadedModel

UNKNOWN = "unknown"
COLUMNS = ["path", "prediction", "confidence", "p_out_of_set", "attribute"]
TAG_COLUMNS = COLUMNS[:3]  # and p_TAG for each tag


def predict(
    model: LoadedModel, images: Any, features: Any, top_k: int, allow_unknown: bool
) -> pd.DataFrame:
    if not isinstance(top_k, int | np.integer) or top_k < 1:
        raise LabelsiftError(f"top_k cannot be {top_k!r}. Give 1 or more.")
    if (images is None) == (features is None):
        raise LabelsiftError("Give either images or `features`.")
    if model.record.tags is not None and (top_k > 1 or allow_unknown):
        raise LabelsiftError(
            "This run predicts sets of tags, and gives the probability of each. Leave out --top-k "
            "and --allow-unknown."
        )
    paths: Sequence[str]
    if features is not None:
        matrix = model.given_features(features, None)
        paths = list(map(str, range(len(matrix))))
    elif all(map(is_path, items := _listed(images))):
        readable, embedded = model.embed(list_images(items, skip=is_run))
        paths, matrix = readable.paths, embedded.features
    else:
        matrix = model.embed_in_memory(items)
        paths = [str(item) if is_path(item) else str(place) for place, item in enumerate(items)]
    if tags := model.record.tag_format:
        return _tag_rows(
            paths, list(model.classes), model.classifier.tag_probabilities(matrix), tags
        )
    by_attribute = model.classifier.likeliest(matrix, top_k)
    parts = [
        _rows(paths, attribute, names, likeliest, allow_unknown)
        for (attribute, names), likeliest in zip(model.classes.items(), by_attribute, strict=True)
    ]
    if len(parts) == 1:
        return parts[0]
    table = pd.concat(parts).sort_index(kind="stable", ignore_index=True)
    return table[[*table.columns.drop("is_unknown"), "is_unknown"]]


def _listed(images: Any) -> list[Any]:
    """Tell one image from several: an array of images has four dimensions."""
    is_array = hasattr(images, "ndim") and not isinstance(images, pd.Series | pd.Index)
    if is_array and getattr(images.dtype, "kind", "") not in ("O", "U"):
        return list(images) if images.ndim == 4 else [images]
    single = is_path(images) or isinstance(images, bytes | bytearray | dict)
    return [images] if single or not hasattr(images, "__iter__") else list(images)


def _rows(
    paths: Sequence[str],
    attribute: str,
    names: list[str],
    likeliest: list[np.ndarray],
    unknown: bool,
) -> pd.DataFrame:
    best = np.array(names, object)[likeliest[0]]
    rows = (likeliest[2] > 0.5) & bool(unknown)
    probabilities, outside = (part.astype(float).round(6) for part in likeliest[1:])
    # The known classes move down a place.
    best[rows, 1:], probabilities[rows, 1:] = best[rows, :-1], probabilities[rows, :-1]
    best[rows, 0], probabilities[rows, 0] = UNKNOWN, outside[rows]
    columns = dict(
        zip(COLUMNS, (paths, best[:, 0], probabilities[:, 0], outside, attribute), strict=True)
    )
    for place in range(1, best.shape[1]):
        columns[f"prediction_{place + 1}"] = best[:, place]
        columns[f"confidence_{place + 1}"] = probabilities[:, place]
    return pd.DataFrame(columns | {"is_unknown": rows})


def _tag_rows(
    paths: Sequence[str], names: list[str], probabilities: np.ndarray, tags: TagFormat
) -> pd.DataFrame:
    """Return a row for each image. The confidence is that of its least certain tag."""
    probabilities = probabilities.astype(float).round(6)
    sets = [list(compress(names, row)) for row in probabilities > 0.5]
    confidence = np.maximum(probabilities, 1 - probabilities).min(1).round(6)
    columns = paths, cells_of_tags(sets, tags.separator), confidence
    table = pd.DataFrame(dict(zip(TAG_COLUMNS, columns, strict=True)))
    return pd.concat(
        [table, pd.DataFrame(probabilities, columns=_p_columns(names))], axis="columns"
    )


def _p_columns(tags: Iterable[str]) -> list[str]:
    return [f"p_{tag}" for tag in tags]


def is_prediction_header(header: list[str], attributes: Iterable[str] = ()) -> bool:
    """Return whether these are the columns that `predict` writes, for any `top_k` or for tags."""
    if attributes and header == [*TAG_COLUMNS, *_p_columns(attributes)]:
        return True
    ranks = range(2, (len(header) - len(COLUMNS)) // 2 + 2)
    ranked = [f"{name}_{rank}" for rank in ranks for name in ("prediction", "confidence")]
    return header in ([*COLUMNS, *ranked], [*COLUMNS, *ranked, "is_unknown"])

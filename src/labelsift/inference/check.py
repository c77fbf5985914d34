"""Judging a new batch of labelled images against a finished run, which stays as it is."""

import tempfile
from dataclasses import replace
from itertools import count as numbers
from pathlib import Path
from typing import Any

import pandas as pd

from labelsift.audit.records import VERDICTS
from labelsift.config.loading import load_settings
from labelsift.data import Dataset, ImageStore
from labelsift.data.inputs import TableSource, read_held_out, rows_in
from labelsift.data.wording import count, some
from labelsift.engine.embedder import Embedder
from labelsift.errors import LabelsiftError
from labelsift.inference.new_labels import UNKNOWN_CLASS, new_samples
from labelsift.inference.stored_model import LoadedModel
from labelsift.models.backbones import resolve
from labelsift.progress import say
from labelsift.runs.folder import RunFolder
from labelsift.runs.results import SAMPLE_COLUMNS, UNLABELED

TABLE_OPTIONS = ("path_column", "label_columns", "group_column", "unlabeled")


def check(
    run: RunFolder,
    model: LoadedModel,
    data: Any,
    labels: TableSource | None,
    options: dict[str, Any],
    features: Any,
) -> pd.DataFrame:
    """`options` are those of TABLE_OPTIONS; where one is None, the run's own is tried."""
    record = model.record
    settings = load_settings({name: record.settings[name] for name in TABLE_OPTIONS}, **options)
    like = Dataset(ImageStore(run.path), [], dict(record.classes))  # type: ignore[arg-type]
    chosen = settings.label_columns if options["label_columns"] else ()
    with tempfile.TemporaryDirectory() as copies:
        folders = (Path(copies, str(number)) for number in numbers())
        images = read_held_out(data, labels, like, settings, folders.__next__, chosen)
        for note in images.notes:
            if "only in the test set" not in note:
                say(note)
        if features is None:
            images, embedded = model.embed(images)
        elif isinstance(frame := data if labels is None else labels, pd.DataFrame):
            given = model.given_features(features, len(frame))
            checking = Embedder.checking(resolve("pixels", 128).preprocessing.seeing())
            images, embedded = model.embed(images, checking)
            embedded = replace(embedded, features=given[rows_in(frame, images, settings)])
        else:
            raise LabelsiftError(
                "`features` follows the rows of a DataFrame. Give one as the data."
            )
    samples = new_samples(images, embedded, model.classifier, record.classes, run.array)
    for attribute, own in samples.groupby("attribute", sort=False):
        if len(new := own["label"][own["notes"].str.contains(UNKNOWN_CLASS)]):
            say(
                f"The run has no class {some(sorted(set(new)))} in '{attribute}': "
                f"{count(len(new), 'image')} not judged."
            )
    return samples[SAMPLE_COLUMNS]


def check_limit(max_noise: object) -> None:
    if max_noise is not None and not (isinstance(max_noise, int | float) and 0 <= max_noise <= 1):
        raise LabelsiftError(f"--max-noise cannot be {max_noise!r}. Give 0 to 1, as in 0.05.")


def excess(samples: pd.DataFrame, max_noise: float | None) -> str | None:
    """Say why the batch does not pass, if it does not."""
    if max_noise is None:
        return None
    judged = samples[samples["judged"] & (samples["verdict"] != UNLABELED)]
    shares = judged["verdict"].isin(VERDICTS[1:]).groupby(judged["attribute"]).mean()
    if shares.empty:
        return "No label could be judged, so the batch does not pass --max-noise."
    if shares.max() <= max_noise:
        return None
    return (
        f"{shares.max():.1%} of the judged labels of '{shares.idxmax()}' are flagged, which is "
        f"more than --max-noise {max_noise:g}."
    )

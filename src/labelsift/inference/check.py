"""Judging a new batch of labelled images against a finished run, which stays as it is."""

import tempfile
from dataclasses import replace
from itertools import count as numbers
from pathlib import Path
from typing import Any

import pandas as pd

from labelsift.config.loading import load_settings
from labelsift.data import Dataset, ImageStore
from labelsift.data.inputs import TableSource, read_batch, rows_in
from labelsift.data.wording import count, some
from labelsift.engine.embedder import Embedder
from labelsift.errors import LabelsiftError
from labelsift.inference.gate import Batch
from labelsift.inference.new_labels import UNKNOWN_CLASS, new_samples
from labelsift.inference.stored_model import LoadedModel
from labelsift.models.backbones import resolve
from labelsift.progress import say
from labelsift.runs.class_edits import current_name, with_former_names
from labelsift.runs.decisions import Decision
from labelsift.runs.folder import RunFolder
from labelsift.runs.results import SAMPLE_COLUMNS

TABLE_OPTIONS = ("path_column", "label_columns", "group_column", "unlabeled")


def check(
    run: RunFolder,
    model: LoadedModel,
    data: Any,
    labels: TableSource | None,
    options: dict[str, Any],
    features: Any,
) -> Batch:
    """`options` are those of TABLE_OPTIONS; where one is None, that of the run is tried."""
    run.require("arrays", "what `check` needs")
    record, edits = model.record, model.edits.fitted + model.edits.pending
    settings = load_settings({name: record.settings[name] for name in TABLE_OPTIONS}, **options)
    like = Dataset(ImageStore(run.path), [], with_former_names(model.classes, edits))
    chosen = settings.label_columns if options["label_columns"] else ()
    with tempfile.TemporaryDirectory() as copies:
        folders = (Path(copies, str(number)) for number in numbers())
        images = read_batch(data, labels, like, settings, folders.__next__, chosen)
        images = _with_run_classes(images, edits, model.classes)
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
    samples = new_samples(
        images, embedded, model.classifier, model.classes, model.array, model.audit_config
    )
    for attribute, rows in samples.groupby("attribute", sort=False):
        if len(new := rows["label"][rows["notes"].str.contains(UNKNOWN_CLASS)]):
            say(
                f"The run has no class {some(sorted(set(new)))} in '{attribute}': "
                f"{count(len(new), 'image')} not judged."
            )
    return Batch(samples[SAMPLE_COLUMNS], len(images.skipped))


def _with_run_classes(
    images: Dataset, edits: list[Decision], classes: dict[str, list[str]]
) -> Dataset:
    """Let a batch use the class names from before the run's class edits, too.

    A dropped class keeps its name, which makes it a class that the run does not know.
    """
    labels = {}
    for attribute, texts in images.labels.items():
        names = {t: current_name(edits, attribute, t, classes[attribute]) for t in set(texts)}
        labels[attribute] = [names[text] or text for text in texts]
    return replace(images, labels=labels)

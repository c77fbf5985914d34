"""The last stage of a fit: tables, figures and the report, written as a run."""

import hashlib
from dataclasses import asdict, replace
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
import torch

from labelsift import report
from labelsift.audit.config import DEFAULTS
from labelsift.config.loading import EDITION, as_json
from labelsift.data.wording import count
from labelsift.engine.embedder import Embedder
from labelsift.inference.new_labels import new_samples
from labelsift.pipeline import figures, tables
from labelsift.pipeline.embedding import Features, datasets_of
from labelsift.pipeline.inputs import Splits
from labelsift.pipeline.training import Fitted
from labelsift.progress import say
from labelsift.runs.record import FORMAT_VERSION, Record
from labelsift.runs.results import TEST_COLUMNS, Results
from labelsift.runs.writing import RunWriter
from labelsift.structure import evaluation
from labelsift.structure.faults import faults_of, usual_measures

LIBRARIES = ("labelsift", "torch", "numpy", "pillow", "timm", "transformers", "onnxruntime")


def source_fields(splits: Splits, writer: RunWriter) -> dict[str, Any]:
    """Return the fields of the record that say where the images and the label tables are.

    Call it when the fit begins, so that a table which is edited during the fit counts as edited.
    """
    datasets = datasets_of(splits)
    folders = {split: writer.place_of(images.store.root) for split, images in datasets.items()}
    label_files = {}
    for file in dict.fromkeys(file for images in datasets.values() for file in images.label_files):
        with file.open("rb") as opened:
            label_files[writer.place_of(file)] = hashlib.file_digest(opened, "sha256").hexdigest()
    return {
        "images": folders["train"],
        "test_images": folders.get("test"),
        "validation_images": folders.get("validation"),
        "label_files": label_files,
    }


def keep_if_current(features: Features, sources: dict[str, Any], writer: RunWriter) -> bool:
    """Keep the finished run, and return True, if fitting again would give the same results."""
    if not writer.is_current(features.fingerprint):
        return False
    record = writer.run.record()
    classes = [attribute.classes for attribute in features.splits.attributes]
    if list(record.classes.values()) != classes or not record.model.get("heads"):
        return False
    writer.keep(replace(record, **sources))
    say("Nothing has changed since the last fit, so its results stand.")
    return True


def write_run(
    features: Features,
    fitted: Fitted,
    sources: dict[str, Any],
    writer: RunWriter,
    device: torch.device,
) -> None:
    """Judge the held-out splits, compute the figures, render the report and store all of it."""
    splits, classifier = features.splits, fitted.classifier.to(device)
    arrays = _arrays(features, fitted)
    classes = {attribute.name: attribute.classes for attribute in splits.attributes}
    faults = faults_of(features.train.appearances, arrays["usual_appearance"])
    samples = tables.samples_table(features, fitted, faults, writer.settings)
    skipped, duplicates = tables.skipped_table(splits), tables.duplicates_table(features)
    test_samples, validation_samples = (
        _held_out_samples(split, features, fitted, classes, arrays, device)
        for split in ("test", "validation")
    )
    predictions = figures.held_out_predictions(fitted, test_samples)
    validation_leaked = validation_samples["path"][
        validation_samples["leaked"].astype(bool)
    ].nunique()
    by_attribute = {}
    for result in fitted.results:
        baseline_accuracy = figures.plain_test_accuracy(result, features, device)
        by_attribute[result.attribute.name] = replace(
            figures.attribute_figures(
                result, samples, test_samples, predictions, baseline_accuracy
            ),
            validation_leaked=validation_leaked,
        )
    notes = figures.closing_notes(features, by_attribute, skipped, duplicates)
    if validation_leaked:
        notes.append(
            f"Duplicates: {count(validation_leaked, 'validation image')} with a copy in the "
            "training set; see duplicates.csv."
        )
    record = Record(
        format_version=FORMAT_VERSION,
        settings=as_json(writer.settings),
        edition=EDITION,
        audit=asdict(DEFAULTS),
        classes=classes,
        figures=by_attribute,
        fingerprint=features.fingerprint,
        model=features.models | classifier.describe(),
        versions={name: version(name) for name in LIBRARIES},
        all_right_at_once=figures.all_right_at_once(test_samples, classes),
        notes=splits.notes + notes,
        faults={name: int(rows.sum()) for name, rows in faults.items()},
        **sources,
    )
    results = Results(
        record=record,
        samples=samples,
        skipped=skipped,
        duplicates=duplicates,
        curves=tables.curves_table(fitted),
        noise_units={
            result.attribute.name: result.noise_units
            for result in fitted.results
            if result.noise_units is not None
        },
        test_samples=test_samples,
        validation_samples=validation_samples,
        confusion=evaluation.confusion(predictions),
    )
    page = report.render(results, splits.train.store, writer.run.path.absolute())
    writer.finish(results, classifier.to_bytes(), page, arrays)
    for note in notes:
        say(note)


def _arrays(features: Features, fitted: Fitted) -> dict[str, np.ndarray]:
    """Return what review, `check` and `Run` need. An attribute's arrays begin with its index."""
    arrays = {
        "features": fitted.features,
        "usual_appearance": usual_measures(features.train.appearances),
    }
    names = next((names for names in features.names or () if names is not None), None)
    if names is not None and "names" in features.models:
        arrays["image_text"] = names.images.astype(np.float16)
    for index, result in enumerate(fitted.results):
        of_attribute = {
            "candidates": result.audit.candidates.classes,
            "probabilities": result.audit.candidates.probabilities,
            "class_means": result.audit.class_means,
            "overlapping": result.audit.overlapping,
            "unjudged_classes": result.audit.unjudged_classes,
        }
        arrays |= {f"{index}.{name}": array for name, array in of_attribute.items()}
    return arrays


def _held_out_samples(
    split: str,
    features: Features,
    fitted: Fitted,
    classes: dict[str, list[str]],
    arrays: dict[str, np.ndarray],
    device: torch.device,
) -> pd.DataFrame:
    """Return the verdicts on the "test" or "validation" split, and which images have leaked."""
    images, classifier = datasets_of(features.splits).get(split), fitted.classifier
    embedded = {"test": features.test, "validation": features.validation}[split]
    if not images or embedded is None:
        return pd.DataFrame(columns=[*TEST_COLUMNS, "digest"])
    if classifier.network and classifier.on_pixels:
        embedder = Embedder.trained(classifier.network, device)
        embedded = embedder.alone(images.store, images.paths, f"{split} images")
    leaked = np.isin(features.pictures_in(split), features.pictures_in("train"))
    table = new_samples(images, embedded, classifier, classes, arrays.__getitem__)
    return table.assign(leaked=table["path"].map(pd.Series(leaked, images.paths)))

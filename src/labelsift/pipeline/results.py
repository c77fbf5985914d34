"""The last stage of a fit: tables, figures and the report, written as a run."""

from dataclasses import replace
from importlib.metadata import version

import numpy as np
import pandas as pd
import torch

from labelsift import report
from labelsift.config.loading import EDITION, as_json
from labelsift.engine.embedder import Embedder
from labelsift.inference.new_labels import new_samples
from labelsift.pipeline import figures, tables
from labelsift.pipeline.embedding import Features
from labelsift.pipeline.training import Fitted
from labelsift.progress import say
from labelsift.runs.record import FORMAT_VERSION, Record
from labelsift.runs.results import TEST_COLUMNS, Results
from labelsift.runs.writing import RunWriter
from labelsift.structure import evaluation
from labelsift.structure.faults import faults_of, usual_measures

LIBRARIES = ("labelsift", "torch", "numpy", "pillow", "timm", "transformers", "onnxruntime")


def keep_if_current(features: Features, writer: RunWriter) -> bool:
    """Let a finished run stand if fitting again would give the same."""
    if not writer.is_current(features.fingerprint):
        return False
    record, classes = writer.run.record(), [own.classes for own in features.splits.attributes]
    if list(record.classes.values()) != classes or not record.model.get("heads"):
        return False
    writer.keep(replace(record, **_places(features, writer)))  # type: ignore[arg-type]
    say("Nothing has changed since the last fit, so its results stand.")
    return True


def write_run(features: Features, fitted: Fitted, writer: RunWriter, device: torch.device) -> None:
    splits, classifier = features.splits, fitted.classifier.to(device)
    arrays = _arrays(features, fitted)
    classes = {attribute.name: attribute.classes for attribute in splits.attributes}
    faults = faults_of(features.train.appearances, arrays["usual_appearance"])
    samples = tables.samples_table(features, fitted, faults, writer.settings)
    skipped, duplicates = tables.skipped_table(splits), tables.duplicates_table(features)
    test_samples = _test_samples(features, fitted, classes, arrays, device)
    held_out = figures.held_out_predictions(fitted, test_samples)
    by_attribute = {
        own.attribute.name: figures.attribute_figures(
            own, samples, test_samples, held_out, figures.plain_test_accuracy(own, features, device)
        )
        for own in fitted.results
    }
    notes = figures.closing_notes(features, by_attribute, skipped, duplicates)
    record = Record(
        format_version=FORMAT_VERSION,
        settings=as_json(writer.settings),
        edition=EDITION,
        classes=classes,
        figures=by_attribute,
        fingerprint=features.fingerprint,
        model=features.models | classifier.describe(),
        versions={name: version(name) for name in LIBRARIES},
        all_right_at_once=figures.all_right_at_once(test_samples, classes),
        notes=splits.notes + notes,
        faults={name: int(rows.sum()) for name, rows in faults.items()},
        **_places(features, writer),  # type: ignore[arg-type]
    )
    units = {r.attribute.name: r.noise_units for r in fitted.results if r.noise_units is not None}
    curves, confusion = tables.curves_table(fitted), evaluation.confusion(held_out)
    results = Results(record, samples, skipped, duplicates, curves, units, test_samples, confusion)
    page = report.render(results, splits.train.store, writer.run.path.absolute())
    writer.finish(results, classifier.to_bytes(), page, arrays)
    for note in notes:
        say(note)


def _places(features: Features, writer: RunWriter) -> dict[str, str | None]:
    sets = {"images": features.splits.train, "test_images": features.splits.test}
    return {key: writer.place_of(own.store.root) if own else None for key, own in sets.items()}


def _arrays(features: Features, fitted: Fitted) -> dict[str, np.ndarray]:
    """Return what review, `check` and `Run` need. An attribute's arrays begin with its place."""
    arrays = {
        "features": fitted.features,
        "usual_appearance": usual_measures(features.train.appearances),
    }
    if features.names and "names" in features.models:
        arrays["image_text"] = features.names[0].images.astype(np.float16)
    for place, result in enumerate(fitted.results):
        own = {
            "candidates": result.audit.candidates.classes,
            "probabilities": result.audit.candidates.probabilities,
            "class_means": result.audit.class_means,
            "overlapping": result.audit.overlapping,
            "unjudged_classes": result.audit.unjudged_classes,
        }
        arrays |= {f"{place}.{name}": array for name, array in own.items()}
    return arrays


def _test_samples(
    features: Features,
    fitted: Fitted,
    classes: dict[str, list[str]],
    arrays: dict[str, np.ndarray],
    device: torch.device,
) -> pd.DataFrame:
    test, embedded, classifier = features.splits.test, features.test, fitted.classifier
    if not test or embedded is None:
        return pd.DataFrame(columns=[*TEST_COLUMNS, "digest"])
    if classifier.network and classifier.on_pixels:
        embedder = Embedder.trained(classifier.network, device)
        embedded = embedder.alone(test.store, test.paths, "test images")
    in_training, own = np.split(features.pictures, [len(features.splits.train)])
    leaked = pd.Series(np.isin(own, in_training), test.paths)
    table = new_samples(test, embedded, classifier, classes, arrays.__getitem__)
    return table.assign(leaked=table["path"].map(leaked))

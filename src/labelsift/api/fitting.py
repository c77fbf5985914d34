"""The main job, step by step. Under torchrun, rank 0 alone reads tables and writes."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from labelsift import methods, report
from labelsift.api import tables
from labelsift.api.features import Embedder
from labelsift.api.figures import closing_notes, run_figures
from labelsift.api.inputs import Inputs, Listed, Table, list_inputs
from labelsift.api.learning import Learned, after_training, audit_alone
from labelsift.api.run import Run
from labelsift.config import Settings
from labelsift.config.loading import as_json, load_settings
from labelsift.engine.distributed import on_first, process_group, rank
from labelsift.engine.images import TrainingImages
from labelsift.files import Place
from labelsift.models.backbones import resolve
from labelsift.models.hardware import choose_device
from labelsift.models.network import Network, build_network
from labelsift.models.passes import choose_precision
from labelsift.progress import say, showing
from labelsift.runs.record import FORMAT_VERSION, Record
from labelsift.runs.results import Results
from labelsift.runs.writing import RunWriter

LIBRARIES = ("labelsift", "torch", "numpy", "pillow", "timm", "transformers", "onnxruntime")


def fit(
    data: Any,
    out: Place,
    *,
    labels: Table | None = None,
    path_column: str | None = None,
    label_column: str | Sequence[str] | None = None,
    group_column: str | None = None,
    unlabeled: str | Sequence[str] | None = None,
    trusted: Table | None = None,
    test: Place | None = None,
    method: str | None = None,
    mode: str | None = None,
    backbone: Place | None = None,
    image_size: int | None = None,
    epochs: int | None = None,
    augment: bool | None = None,
    balance: bool | None = None,
    precision: str | None = None,
    seed: int | None = None,
    config: Place | dict[str, Any] | None = None,
    device: str = "auto",
    overwrite: bool = False,
    progress: bool = True,
) -> Run:
    """Train a classifier on `data`, judge every label, and write the run to `out`.

    `data` is a folder, a DataFrame with paths and labels, or a PyTorch dataset of (image, label).
    The other arguments are the options of `labelsift fit`. One left at None takes its value from
    `config`, or else its default. Bad input raises LabelsiftError.
    """
    settings = load_settings(
        config,
        path_column=path_column,
        label_columns=label_column,
        group_column=group_column,
        unlabeled=unlabeled,
        method=method,
        mode=mode,
        backbone=None if backbone is None else str(backbone),
        image_size=image_size,
        epochs=epochs,
        augment=augment,
        balance=balance,
        precision=precision,
        seed=seed,
    )
    methods.check(settings, [])
    writer, chosen = RunWriter(Path(out), settings, overwrite), choose_device(str(device))
    with process_group(chosen), showing(progress and rank() == 0), ExitStack() as claim:
        on_first(lambda: claim.enter_context(writer.claim()))
        listed = on_first(lambda: list_inputs(data, labels, trusted, test, writer))
        fit_listed(listed, writer, chosen)
    return Run(out)


def fit_listed(listed: Listed, writer: RunWriter, device: torch.device) -> None:
    """`writer` has claimed its folder."""
    settings = writer.settings
    methods.check(settings, listed.labels())
    for note in (said := _input_notes(listed)):
        say(note)
    on_first(lambda: writer.note_input(listed.fingerprint()))
    embedder, backbone = _embedder(settings, device)
    inputs = Inputs.of(
        listed,
        embedder.together(listed.train),
        embedder.together(listed.test, "test images") if listed.test else None,
    )
    for note in _input_notes(inputs):
        if note not in said:
            say(note)
    trained_on = listed.fingerprint() | inputs.fingerprint()
    trained_on["backbone weights"] = str(backbone.get("backbone", {}).get("revision"))
    fingerprint = trained_on | inputs.fingerprint_of_the_rest()
    finish = _Finish(inputs, writer, device, fingerprint, backbone)
    if on_first(finish.keep_if_current):
        return
    on_first(lambda: writer.note_input(trained_on))
    if (settings.method, settings.mode) == ("auto", "frozen"):
        on_first(lambda: finish.write(audit_alone(inputs, settings)))
        return
    network, trained = _train(inputs, writer, device)
    on_first(lambda: finish.write(after_training(network, trained, inputs, settings)))


def _input_notes(sets: Listed | Inputs) -> list[str]:
    return [*sets.train.notes, *(sets.test.notes if sets.test is not None else ())]


def _embedder(settings: Settings, device: torch.device) -> tuple[Embedder, dict[str, Any]]:
    """And what `predict` needs in order to get the same features."""
    if settings.mode != "frozen":
        preprocessing = build_network(settings, [2], pretrained=False).preprocessing
        assert preprocessing
        return Embedder.checking(preprocessing), {}
    spec = resolve(settings.backbone, settings.image_size)
    precision = on_first(lambda: choose_precision(spec, device, settings.precision))
    described = {"backbone": spec.to_json(), "precision": precision}
    return Embedder.frozen(spec, device, precision), described


def _train(
    inputs: Inputs, writer: RunWriter, device: torch.device
) -> tuple[Network, methods.Trained]:
    settings, labels = writer.settings, list(inputs.labels.values())
    source: Any = inputs.embedded.features
    network = build_network(settings, [own.n_classes for own in labels], source.shape[1])
    if network.preprocessing:
        source = TrainingImages(inputs.train.store, inputs.train.paths, network.preprocessing)
    return network, methods.train(network, source, labels, settings, device, writer.checkpoint)


@dataclass(frozen=True)
class _Finish:
    inputs: Inputs
    writer: RunWriter
    device: torch.device
    fingerprint: dict[str, str]
    backbone: dict[str, Any]

    @property
    def images(self) -> str:
        return self.writer.place_of(self.inputs.train.store.root)

    def keep_if_current(self) -> bool:
        if not self.writer.is_current(self.fingerprint):
            return False
        self.writer.keep(replace(self.writer.run.record(), images=self.images))
        say("Nothing has changed since the last fit, so its results stand.")
        return True

    def write(self, learned: Learned) -> None:
        inputs, settings, classifier = self.inputs, self.writer.settings, learned.classifier
        test_features = inputs.test_embedded.features if inputs.test_embedded else None
        classifier.to(self.device)
        if inputs.test and classifier.network and classifier.on_pixels:
            embedder = Embedder.trained(classifier.network, self.device)
            test_features = embedder.alone(inputs.test, inputs.test.paths, "test images").features
        samples = tables.samples_table(inputs, learned, settings.seed)
        skipped, duplicates = tables.skipped_table(inputs), tables.duplicates_table(inputs)
        figures, all_right = run_figures(inputs, learned, samples, test_features)
        notes = closing_notes(figures, skipped, duplicates)
        record = Record(
            format_version=FORMAT_VERSION,
            settings=as_json(settings),
            classes=inputs.classes,
            figures=figures,
            images=self.images,
            fingerprint=self.fingerprint,
            model=self.backbone | classifier.describe(),
            versions={name: version(name) for name in LIBRARIES},
            all_right_at_once=all_right,
            notes=_input_notes(inputs) + notes,
        )
        units = zip(inputs.classes, learned.noise_units, strict=True)
        results = Results(
            record,
            samples,
            skipped,
            duplicates,
            tables.curves_table(inputs, learned),
            {attribute: own for attribute, own in units if own is not None},
        )
        page = report.render(results, inputs.train.store)
        self.writer.finish(results, classifier.to_bytes(), page)
        for note in notes:
            say(note)

"""Runs one cell and returns its raw results."""

import platform
import time
from collections.abc import Iterable
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from labelsift import methods
from labelsift.audit.records import Verdicts
from labelsift.bench import scores
from labelsift.bench.cell import Cell, backbone_spec
from labelsift.bench.commit import source_commit
from labelsift.bench.folder import CellRecord, SweepFolder
from labelsift.bench.inputs import frozen_features
from labelsift.bench.samples import Sample
from labelsift.bench.task import Part, classes_of, clean_part
from labelsift.bench.watcher import Watcher
from labelsift.config.modes import MODES
from labelsift.engine.features import learned_features
from labelsift.engine.images import TrainingImages
from labelsift.engine.loop import NetworkInputs
from labelsift.engine.plan import make_plan
from labelsift.files import write_atomically
from labelsift.methods import Problem, Trained, TrainedNetwork
from labelsift.models.network import build_network, preprocessing_for
from labelsift.models.passes import choose_precision
from labelsift.models.preprocessing import Preprocessing

EXAMPLES = 10  # flagged images kept of each class
MAX_CLASSES_SHOWN = 20  # in examples and noise units


class Runner:
    def __init__(self, folder: SweepFolder, device: torch.device) -> None:
        self._folder, self._device = folder, device
        self._commit = source_commit()  # now, since the checkout may move on during a long sweep
        self._loaded: tuple[object, list[Part], list[NetworkInputs]] = (None, [], [])

    def run(self, cell: Cell) -> None:
        start, task = time.process_time(), cell.task
        results = self._probe(cell, cell.probe) if cell.probe else self._train(cell)
        sizes = len(task.rows), len(task.held_out_rows), len(task.test_images)
        record = {
            **cell.identity,
            "images": dict(zip(("train", "held_out", "test"), sizes, strict=True)),
            "commit": self._commit,
            "versions": {name: version(name) for name in ("labelsift", "torch")},
            "hardware": self._hardware(cell),
            "cpu_seconds": round(time.process_time() - start, 1),
            **results,
        }
        self._folder.store(cell.key, record)

    def _train(self, cell: Cell) -> CellRecord:
        if cell.spec.majority:
            return _majority(cell)
        settings, work = cell.settings, self._folder.work(cell.key)
        parts, inputs = self._load(cell)
        watcher = Watcher(cell, parts, inputs, self._device, work / "epochs.json")
        labels, checkpoint = cell.task.labels(cell.spec.trusted), work / "checkpoint.safetensors"
        problem = Problem(inputs[0], labels, settings, self._device, checkpoint, observe=watcher)
        if MODES[settings.mode].fine_tunes:
            (features,) = frozen_features(parts[:1], settings, self._device)
            problem = replace(problem, pretrained_features=features)
        trained = methods.train(problem)
        if not isinstance(trained, TrainedNetwork):
            return _audit_results(cell, problem, trained, parts[1:], map(np.asarray, inputs[1:]))
        network = trained.network
        if network.preprocessing:  # a linear probe may need it later
            weights = {name: t.cpu().contiguous() for name, t in network.body.state_dict().items()}
            write_atomically(self._folder.network(cell.key), save(weights))
        if trained.predicts_by_audit:
            return _audit_results(
                cell, problem, trained, parts[1:], map(trained.features_of, inputs[1:])
            )
        last = {"epoch": cell.identity["plan"]["epochs"], **watcher.score(network, network.heads)}
        results = (
            _results(cell, last, watcher.observed["curve"], trained.verdicts[0]) | watcher.observed
        )
        units = trained.noise_units[0]
        if units is not None and units.shape[1] <= MAX_CLASSES_SHOWN:
            results["noise_units"] = units.astype(float).round(3).tolist()
        return results

    def _probe(self, cell: Cell, samples: tuple[Sample, Sample]) -> CellRecord:
        """Score a logistic regression on the features of the last epoch's network."""
        source = replace(cell, probe=None)
        with self._folder.lock(source.key):
            if not self._folder.network(source.key).exists():
                self.run(source)
        network = build_network(cell.settings, list(map(len, cell.task.classes.values())))
        network.body.load_state_dict(load_file(self._folder.network(source.key)))
        network.to(self._device)
        plan = make_plan(cell.settings, len(cell.task.rows), self._device)
        parts = [clean_part(s.images, classes_of(samples[0].images)) for s in samples]
        train, test = (
            learned_features(network.below_fc7(), images, plan, self._device).cpu().numpy()
            for images in _pixels(parts, preprocessing_for(cell.settings))
        )
        model = make_pipeline(StandardScaler(), LogisticRegression(C=0.01, max_iter=1000))
        predicted = model.fit(train, parts[0].labels[:, 0]).predict(test)
        return {"last": {"probe": scores.percent(predicted == parts[1].labels[:, 0])}}

    def _load(self, cell: Cell) -> tuple[list[Part], list[NetworkInputs]]:
        """Load a task's inputs. Cells come task by task, so only the last are kept."""
        settings = cell.settings
        wanted = (
            cell.task,
            settings.mode,
            settings.first_backbone,
            settings.image_size,
            settings.precision,
        )
        if self._loaded[0] != wanted:
            self._loaded = (None, [], [])
            if MODES[settings.mode].trains_backbone:
                preprocessing = preprocessing_for(settings)
                parts = list(cell.task.parts(preprocessing.shorter_side))
                inputs: list[NetworkInputs] = [*_pixels(parts, preprocessing)]
            else:
                spec = backbone_spec(settings.first_backbone, settings.image_size)
                parts = list(cell.task.parts(spec.preprocessing.shorter_side))
                inputs = [*frozen_features(parts, settings, self._device)]
            self._loaded = wanted, parts, inputs
        return self._loaded[1:]

    def _hardware(self, cell: Cell) -> str:
        settings, device = cell.settings, self._device
        if not MODES[settings.mode].trains_backbone:
            spec = backbone_spec(settings.first_backbone, settings.image_size)
            precision = choose_precision(spec, device, settings.precision)
        else:
            precision = str(make_plan(settings, 1, device).dtype).removeprefix("torch.")
        if device.type == "cuda":
            return f"{torch.cuda.get_device_name(device)}, {precision}"
        kind = f"{platform.machine()} {device.type} ({torch.backends.cpu.get_cpu_capability()})"
        return f"{kind}, threads: {torch.get_num_threads()}, {precision}"


def _audit_results(
    cell: Cell, problem: Problem, trained: Trained, parts: list[Part], by_part: Iterable[np.ndarray]
) -> CellRecord:
    """Score the audit's classifier on the held-out and test `parts`, given their features."""
    judged = [methods.judge(problem, trained, index) for index in range(len(problem.labels))]
    with torch.no_grad():
        held_out, test = (
            [audit.head(torch.from_numpy(features))[0] for audit in judged] for features in by_part
        )
    last = scores.on_held_out(held_out, parts[0]) | scores.on_test(test, parts[1])
    return _results(cell, last, [], judged[0].verdicts)


def _majority(cell: Cell) -> CellRecord:
    train, *parts = cell.task.parts(side=1)
    counts = [
        torch.as_tensor(np.bincount(labels[labels >= 0], minlength=len(names))).float()
        for labels, names in zip(train.labels.T, cell.task.classes.values(), strict=True)
    ]
    held_out, test = (
        [by_class.expand(len(part.paths), -1) for by_class in counts] for part in parts
    )
    last = scores.on_held_out(held_out, parts[0]) | scores.on_test(test, parts[1])
    return _results(cell, last, [], None)


def _pixels(parts: list[Part], preprocessing: Preprocessing) -> list[TrainingImages]:
    return [TrainingImages(part.store, part.paths, preprocessing) for part in parts]


def _results(
    cell: Cell, last: scores.Percentages, curve: list[scores.Percentages], verdicts: Verdicts | None
) -> CellRecord:
    results: dict[str, Any] = {}
    if verdicts is not None:
        task, flagged = cell.task, verdicts.kinds != 0
        last = last | scores.detection(flagged, task.noisy)
        rows = np.random.default_rng(task.seed).permutation(task.rows[flagged])
        labels = task.noise.labels[rows, 0]
        shown = range(min(task.noise.labels[:, 0].max() + 1, MAX_CLASSES_SHOWN))
        results["flagged_examples"] = [rows[labels == label][:EXAMPLES].tolist() for label in shown]
    picked = max([*curve, last], key=lambda point: point["held_out"])  # the first, in a tie
    return {"last": last, "picked": picked, **results}

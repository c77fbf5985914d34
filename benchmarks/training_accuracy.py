"""Train on task folders and score accuracy and detection, epoch by epoch.

    python benchmarks/training_accuracy.py TASK... --set method=iterative mode=scratch epochs=24

A task holds train/CLASS/*, test/CLASS/* and truth.csv (path, kind). `--set` takes any setting, as
in `iterative.margin=0.5`. Training sees neither the test images nor the answer key.
"""

import argparse
import csv
import json
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import torch

from labelsift.audit.records import Labels
from labelsift.config import Settings
from labelsift.data.store import ImageStore
from labelsift.engine.images import TrainingImages
from labelsift.methods import train
from labelsift.models.backbones import resolve
from labelsift.models.embedding import embed
from labelsift.models.hardware import choose_device
from labelsift.models.network import build_network
from labelsift.models.passes import backbone_pass, choose_precision, feature_cache


def parse_settings(assignments):
    values = {}
    for assignment in assignments:
        name, value = assignment.split("=", 1)
        with suppress(ValueError):
            value = json.loads(value)
        table, _, key = name.rpartition(".")
        (values.setdefault(table, {}) if table else values)[key] = value
    return Settings(**values)


def listing(folder, classes):
    paths = sorted(file.relative_to(folder).as_posix() for file in folder.glob("*/*"))
    return paths, np.array([classes.index(path.split("/")[0]) for path in paths])


def frozen_features(folder, paths, settings, device):
    spec = resolve(settings.backbone, settings.image_size)
    precision = choose_precision(spec, device, settings.precision)
    make_pass = partial(backbone_pass, spec, device, precision)
    cache = feature_cache(spec, precision)
    return embed(ImageStore(folder), paths, spec.preprocessing, make_pass, cache).features


def detection(actual, flagged):
    hits = (actual & flagged).sum()
    return {
        "precision": percent(hits, flagged.sum()),
        "f1": percent(2 * hits, actual.sum() + flagged.sum()),
    }


def percent(part, whole):
    return round(100 * float(part / whole), 1) if whole else None


def run(task, settings, device, every):
    classes = sorted(folder.name for folder in (task / "train").iterdir())
    paths, given = listing(task / "train", classes)
    test_paths, test_labels = listing(task / "test", classes)
    with (task / "truth.csv").open(newline="") as file:
        kind_of = {row["path"]: row["kind"] for row in csv.DictReader(file)}
    kinds = np.array([kind_of[path] for path in paths])

    if settings.mode == "frozen":
        inputs = frozen_features(task / "train", paths, settings, device)
        test = frozen_features(task / "test", test_paths, settings, device)
        test_batches = [torch.from_numpy(test).to(device)]
        network = build_network(settings, [len(classes)], inputs.shape[1])
    else:
        network = build_network(settings, [len(classes)])
        inputs = TrainingImages(ImageStore(task / "train"), paths, network.preprocessing)
        test = TrainingImages(ImageStore(task / "test"), test_paths, network.preprocessing)
        test_batches = list(test.batches(torch.arange(len(test)).split(128), device))

    curve = []

    @torch.no_grad()
    def observe(epoch, learner):
        row = {"epoch": epoch}
        if (learner.plan.epochs - epoch) % every == 0:
            network.eval()
            predicted = torch.cat([network(batch)[1][0].argmax(1) for batch in test_batches])
            row["accuracy"] = percent((predicted.cpu().numpy() == test_labels).sum(), len(test))
        if (flagged := learner.methods[0].flagged) is not None:
            row |= detection(kinds != "clean", flagged.cpu().numpy())
        curve.append(row)

    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        labels = [Labels.plain(given, len(classes))]
        checkpoint = Path(folder) / "checkpoint.safetensors"
        trained = train(network, inputs, labels, settings, device, checkpoint, observe)
    for row, figures in zip(curve, trained.history, strict=True):
        print("  ".join(f"{name} {value or 0:.4g}" for name, value in (row | figures).items()))
    result = {
        "task": task.name,
        "accuracy": curve[-1]["accuracy"],
        "best_epoch_accuracy": max(row.get("accuracy", 0) for row in curve),
        "seconds": round(time.perf_counter() - start),
    }
    if verdicts := trained.verdicts[0]:
        verdict = verdicts.kinds
        result["f1_noisy"] = detection(kinds != "clean", verdict != 0)["f1"]
        result["f1_out_of_set"] = detection(kinds == "out_of_set", verdict == 2)["f1"]
        result["clean_flagged"] = percent((verdict != 0)[kinds == "clean"].mean(), 1)
    return result


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tasks", nargs="+", type=Path)
    parser.add_argument("--set", nargs="*", default=[], metavar="NAME=VALUE")
    parser.add_argument("--every", type=int, default=1, help="epochs between test accuracies")
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    for task in arguments.tasks:
        settings, device = parse_settings(arguments.set), choose_device(arguments.device)
        print(json.dumps(run(task, settings, device, arguments.every)), flush=True)

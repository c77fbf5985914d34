"""How fast the engine is, as ratios measured in one run on synthetic images.

    python benchmarks/training_speed.py [--images 5120] [--backbone conv6-narrow] [--device cpu]

The contenders take turns, and each one's fastest epoch counts.
"""

import argparse
import json
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset
from torchvision.transforms.functional import pil_to_tensor

from labelsift.audit.records import Labels
from labelsift.config import Settings
from labelsift.data.store import ImageStore
from labelsift.engine.images import TrainingImages
from labelsift.methods import Problem, train
from labelsift.models.hardware import choose_device, has_fast_bfloat16
from labelsift.models.network import build_network
from labelsift.nn import PcLOF

CLASSES, TURNS = 10, 2
PAPER_CLASS_SIZE, PAPER_EPOCHS_PER_DETECTION = 5000, 10


class HeldImages(Dataset):
    """Arrays in memory that become tensors one by one, as in torchvision's CIFAR10."""

    def __init__(self, pixels, labels):
        self.pixels, self.labels = pixels, labels

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, row):
        return pil_to_tensor(Image.fromarray(self.pixels[row])).float(), self.labels[row]


def clock(device):
    if device.type != "cpu":
        torch.accelerator.synchronize()
    return time.perf_counter()


def plain_epoch(dataset, settings, device):
    network = build_network(settings, [CLASSES]).to(device)
    optimizer = torch.optim.SGD(network.parameters(), lr=0.01, momentum=0.9, weight_decay=1e-4)
    start = clock(device)
    for images, labels in DataLoader(dataset, 128, shuffle=True):
        optimizer.zero_grad()
        functional.cross_entropy(network(images.to(device))[1][0], labels.to(device)).backward()
        optimizer.step()
    return clock(device) - start


def engine_epochs(images, labels, settings, device):
    """Seconds for each epoch but the first, with its checkpoint and any detection."""
    ends = []
    with tempfile.TemporaryDirectory() as folder:
        checkpoint = Path(folder) / "checkpoint.safetensors"
        arguments = (images, [Labels.plain(labels, CLASSES)], settings, device, checkpoint)
        train(Problem(*arguments, observe=lambda *_: ends.append(clock(device))))
    return [end - start for start, end in pairwise(ends)]


def pclof_seconds(feature_size, device):
    """For one class of the paper's size."""
    features = torch.randn(PAPER_CLASS_SIZE, feature_size, device=device)
    labels = torch.zeros(PAPER_CLASS_SIZE, dtype=torch.int64, device=device)
    pclof, start = PcLOF(PAPER_CLASS_SIZE).to(device), clock(device)
    pclof(features, labels)
    return clock(device) - start


def measure(folder, count, backbone, device):
    rng = np.random.default_rng(0)
    pixels = rng.integers(0, 256, (count, 32, 32, 3), dtype=np.uint8)
    labels, paths = np.arange(count) % CLASSES, [f"{row}.png" for row in range(count)]
    for path, image in zip(paths, pixels, strict=True):
        Image.fromarray(image).save(folder / path, compress_level=0)

    def settings(method="cross-entropy", epochs=2, **others):
        return Settings(method, "scratch", backbone, epochs=epochs, augment=False, **others)

    network = build_network(settings(), [CLASSES])
    images = TrainingImages(ImageStore(folder), paths, network.preprocessing)
    contenders = {"float32": settings(precision="float32"), "default": settings()}
    # Detection after epochs 1 and 3: the second epoch has mining, the third a detection too.
    iterative = settings("iterative", 3, iterative={"warm_up": 1 / 3, "interval": 2 / 3})
    turns = []
    for _ in range(TURNS):
        turn = {"plain": plain_epoch(HeldImages(pixels, labels), settings(), device)}
        turn |= {
            name: engine_epochs(images, labels, s, device)[0] for name, s in contenders.items()
        }
        turn["iterative"], turn["detecting"] = engine_epochs(images, labels, iterative, device)
        turns.append(turn | {"pclof": pclof_seconds(network.feature_size, device)})
    seconds = {name: min(turn[name] for turn in turns) for name in turns[0]}

    detection = seconds["detecting"] - seconds["iterative"]
    iterative_epoch = seconds["iterative"] + detection / PAPER_EPOCHS_PER_DETECTION
    training_of_a_class = iterative_epoch / count * PAPER_CLASS_SIZE * PAPER_EPOCHS_PER_DETECTION
    ratios = {
        "speed_up_float32": seconds["plain"] / seconds["float32"],
        "speed_up_default": seconds["plain"] / seconds["default"],
        "iterative_over_cross_entropy": iterative_epoch / seconds["default"],
        "pclof_percent_of_training": 100 * seconds["pclof"] / training_of_a_class,
    }
    return {
        "bfloat16": has_fast_bfloat16(device),
        "threads": torch.get_num_threads(),
        "seconds": {name: round(value, 2) for name, value in seconds.items()},
        **{name: round(value, 2) for name, value in ratios.items()},
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--images", type=int, default=5120)
    parser.add_argument("--backbone", default="conv6-narrow")
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        device = choose_device(arguments.device)
        print(json.dumps(measure(Path(name), arguments.images, arguments.backbone, device)))

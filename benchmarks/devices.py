"""Test labelsift on this machine's GPU, or else on its CPU, measure its speed, and print a table.

    python benchmarks/devices.py [--images 5120] [--task TASK]

It needs the `test` extra, downloads DINOv2-small and ResNet-18, and exits with 1 if a test fails.
"""

import argparse
import platform
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import torch
import training_speed

from labelsift.config import Settings
from labelsift.models.backbones import resolve
from labelsift.models.hardware import choose_device
from labelsift.models.passes import backbone_pass, choose_precision

ROOT = Path(__file__).parents[1]
OUTCOMES = {"failure": "failed", "error": "failed", "skipped": "skipped"}
EMBEDDING_SECONDS = 3

Rows = Iterable[tuple[str, str]]


def machine(device: torch.device) -> Rows:
    if device.type == "cuda":
        card = torch.cuda.get_device_properties(device)
        name = f"{card.name}, {card.total_memory / 2**30:.0f} GiB, 1 of {torch.cuda.device_count()}"
    else:
        name = {"mps": "Apple's GPU", "cpu": "no GPU was used"}[device.type]
    yield "Device", f"{device}: {name}"
    yield "System", f"{platform.system()} {platform.machine()}, threads: {torch.get_num_threads()}"
    yield "PyTorch", torch.__version__


def run_tests(report: Path) -> bool:
    """Run the tests that are marked `device`, and return whether they pass."""
    command = [sys.executable, "-m", "pytest", "-q", "-m", "device", f"--junitxml={report}"]
    return subprocess.run(command, cwd=ROOT, stdout=sys.stderr).returncode == 0


def outcomes_by_file(report: Path) -> Rows:
    counts = defaultdict(Counter)
    for case in ElementTree.parse(report).iter("testcase"):
        outcome = next((OUTCOMES[part.tag] for part in case if part.tag in OUTCOMES), "passed")
        counts[case.get("classname") or case.get("name")][outcome] += 1
    for module, outcomes in counts.items():
        yield module, ", ".join(f"{count} {name}" for name, count in sorted(outcomes.items()))


def embedding(device: torch.device) -> Rows:
    """Time the default backbone on pixels that are already decoded."""
    spec = resolve(Settings().backbone)
    precision, size = choose_precision(spec, device), spec.preprocessing.size
    network = backbone_pass(spec, device, precision, few_images=True)
    pixels = np.random.default_rng(0).integers(256, size=(network.batch_size, 3, size, size))
    pixels = pixels.astype(np.uint8)
    network.run(pixels)  # the first batch loads kernels
    start, images = time.perf_counter(), 0
    while (seconds := time.perf_counter() - start) < EMBEDDING_SECONDS:
        images += len(network.run(pixels))
    yield f"{spec.name} at {size} px in {precision}", f"{images / seconds:.1f} images a second"


def training(folder: Path, images: int, device: torch.device) -> Rows:
    figures = training_speed.measure(folder, images, "conv6-narrow", device)
    yield "Training conv6-narrow", f"{images / figures['seconds']['default']:.0f} images a second"
    yield "Beside a plain PyTorch loop", f"{figures['speed_up_default']} times as fast"


def whole_job(task: Path) -> Rows:
    command = [sys.executable, ROOT / "benchmarks/speed.py", "job", task]
    for line in subprocess.check_output(command, text=True).splitlines():
        step, _, figures = line.partition(": ")
        yield f"{task.name}: {step}", figures


def show(rows: Rows) -> None:
    for name, result in rows:
        print(f"| {name} | {result} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--images", type=int, default=5120, help="how many to train on")
    parser.add_argument("--task", type=Path, help="also time fit and predict on this task")
    arguments, device = parser.parse_args(), choose_device()
    with tempfile.TemporaryDirectory() as name:
        report = Path(name, "tests.xml")
        passed = run_tests(report)
        show([("Measure", "Result"), ("---", "---")])
        show(machine(device))
        show(outcomes_by_file(report))
        show(embedding(device))
        show(training(Path(name), arguments.images, device))
    if arguments.task:
        show(whole_job(arguments.task))
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()

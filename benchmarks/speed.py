"""Time and memory, beside a peer in the same run where there is one.

python benchmarks/speed.py job TASK [--image-size N] [--peer]
python benchmarks/speed.py commands TASK
python benchmarks/speed.py embedding FOLDER [--backbone NAME] [--image-size N]
python benchmarks/speed.py structure TASK [--image-size N]
python benchmarks/speed.py predict TASK [--image-size N]
"""

import argparse
import os
import pkgutil
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from timeit import repeat, timeit
from unittest import mock

import numpy as np
import torch
from PIL import Image

from labelsift import fit
from labelsift.cli.allocator import reuse_freed_memory
from labelsift.config import Settings
from labelsift.data import list_images
from labelsift.data.appearance import appearance_of
from labelsift.engine.embedder import Embedder

LABELSIFT = [sys.executable, "-m", "labelsift"]
PEER = [sys.executable, Path(__file__).with_name("peer.py")]
BATCH, TURNS = 32, 3
WHOLE_SET_STEPS = (
    "labelsift.models.embedding.appearance_of",
    "labelsift.pipeline.refining.kinship_of",
    "labelsift.pipeline.results.faults_of",
    "labelsift.pipeline.results.evaluate",
)


def run_timed(command: list) -> tuple[float, float]:
    """Return the seconds and the peak in GB, which is at least what this process holds."""
    start = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, command)), **quiet) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {shlex.join(map(str, command))}")
    return time.perf_counter() - start, usage.ru_maxrss / 1e6


def timed(name: str, command: list) -> float:
    seconds, peak = run_timed(command)
    print(f"{name}: {seconds:.1f} s, peak {peak:.2f} GB", flush=True)
    return seconds


def job(task: Path, image_size: int | None, peer: bool) -> None:
    """Time `fit` and `predict`, each in a new process, with no features cached.

    With --peer, also time peer.py, which does the same job with cleanlab.
    """
    train, options = task / "train", ["--image-size", image_size] if image_size else []
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder)
        os.environ["LABELSIFT_CACHE"] = str(out / "cache")
        # A small fit comes first, so that downloading and converting the model are not timed.
        for source in islice(train.iterdir(), 2):
            (out / "few" / source.name).mkdir(parents=True)
            shutil.copy(next(source.iterdir()), out / "few" / source.name)
        timed("set-up", [*LABELSIFT, "fit", out / "few", "--out", out / "first", *options])
        total = first = timed("fit", [*LABELSIFT, "fit", train, "--out", out / "run", *options])
        predict = ["predict", out / "run", task / "test", "--out", out / "predictions.csv"]
        total += timed("predict", [*LABELSIFT, *predict])
        again = timed("second fit", [*LABELSIFT, "fit", train, "--out", out / "again", *options])
        print(f"second fit: 1/{first / again:.1f} of the first")
        if peer:
            seconds = timed("peer", [*PEER, task, out / "peer", *options])
            print(f"fit and predict: {seconds / total:.2f} times as fast as the peer")


def commands(task: Path) -> None:
    """Time the commands that run no network, in turns with `import cleanlab`. Medians count."""
    with tempfile.TemporaryDirectory() as folder:
        run, out = Path(folder, "run"), ["--out", f"{folder}/table.csv", "--overwrite"]
        classes = fit(task / "train", run, pool=task / "test", progress=False).classes["label"]
        times = defaultdict(list)
        for turn in range(TURNS):
            for name, command in {
                "import cleanlab": [sys.executable, "-c", "import cleanlab"],
                "export": [*LABELSIFT, "export", run, "--format", "csv", *out],
                "rename": [*LABELSIFT, "rename", run, classes[turn], f"renamed {turn}"],
                "pick": [*LABELSIFT, "pick", run, "--count", 50, *out],
            }.items():
                times[name].append(run_timed(command)[0])
    peer = np.median(times.pop("import cleanlab"))
    for name, seconds in times.items():
        print(f"{name}: {np.median(seconds) / peer:.2f} of the {peer:.2f} s of `import cleanlab`")


def embedding(folder: Path, backbone: str | None, image_size: int | None) -> None:
    """Embed a batch in turns with transformers in float32. Each one's best turn counts."""
    from transformers import AutoImageProcessor, AutoModel

    reuse_freed_memory()
    settings, images = Settings(backbone=backbone, image_size=image_size), list_images(folder)
    ours, paths = replace(Embedder.of(settings, torch.device("cpu")), cache=None), images.paths
    side = ours.preprocessing.size
    model, square = AutoModel.from_pretrained(settings.backbone), {"height": side, "width": side}
    processor = AutoImageProcessor.from_pretrained(settings.backbone, size=square, crop_size=square)

    @torch.inference_mode()
    def peer() -> None:
        pictures = [Image.open(images.store.locate(path)).convert("RGB") for path in paths[:BATCH]]
        getattr(model, "vision_model", model)(**processor(pictures, return_tensors="pt"))

    seconds = np.zeros((TURNS, 2))
    for turn in seconds:
        for place, run in enumerate((lambda: ours.alone(images.store, paths[:BATCH]), peer)):
            start = time.perf_counter()
            run()
            turn[place] = time.perf_counter() - start
    our_seconds, peer_seconds = seconds.min(0)
    print(f"{ours.backbone['precision']}: {BATCH / our_seconds:.1f} images a second")
    print(f"{peer_seconds / our_seconds:.2f} times as fast as transformers in float32")


def structure(task: Path, image_size: int | None) -> None:
    """Time the steps of a cold `fit` that judge the set as a whole, as a share of the others."""
    spent = 0.0

    def clocked(step: Callable) -> Callable:
        clock = time.thread_time if step is appearance_of else time.perf_counter  # it has threads

        def run(*arguments: object) -> object:
            nonlocal spent
            start = clock()
            result = step(*arguments)
            spent += clock() - start
            return result

        return run

    reuse_freed_memory()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        os.environ["LABELSIFT_CACHE"] = f"{folder}/cache"
        for name in WHOLE_SET_STEPS:
            stack.enter_context(mock.patch(name, clocked(pkgutil.resolve_name(name))))
        start, options = time.perf_counter(), {"image_size": image_size, "progress": False}
        fit(task / "train", f"{folder}/run", test=task / "test", **options)
        seconds = time.perf_counter() - start
    print(f"{spent:.1f} of {seconds:.1f} s, which adds {spent / (seconds - spent):.1%}")


def predict(task: Path, image_size: int | None) -> None:
    """Predict one image at a time, beside ONNX Runtime on pixels that are already prepared."""
    import onnxruntime

    with tempfile.TemporaryDirectory() as folder:
        run = fit(task / "train", f"{folder}/run", image_size=image_size, progress=False)
        run.export(f"{folder}/model.onnx", format="onnx", progress=False)
        session = onnxruntime.InferenceSession(f"{folder}/model.onnx")
        pixels = np.zeros((1, *session.get_inputs()[0].shape[1:]), np.uint8)
        files = islice((task / "test").glob("*/*"), BATCH)
        ours = [timeit(partial(run.predict, file, progress=False), number=1) for file in files]
        theirs = repeat(partial(session.run, None, {"image": pixels}), number=1, repeat=BATCH)
    ratio = np.median(ours) / np.median(theirs)
    print(f"{1000 * np.median(ours):.0f} ms, {ratio:.2f} times what ONNX Runtime takes")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    subcommands = parser.add_subparsers(required=True)
    for measure, arguments in {
        job: {"task": Path, "--image-size": int, "--peer": bool},
        commands: {"task": Path},
        embedding: {"folder": Path, "--backbone": str, "--image-size": int},
        structure: {"task": Path, "--image-size": int},
        predict: {"task": Path, "--image-size": int},
    }.items():
        command = subcommands.add_parser(measure.__name__, help=measure.__doc__)
        command.set_defaults(measure=measure)
        for name, kind in arguments.items():
            command.add_argument(
                name, **{"action": "store_true"} if kind is bool else {"type": kind}
            )
    given = vars(parser.parse_args())
    given.pop("measure")(**given)


if __name__ == "__main__":
    main()

"""Time `fit` plus `predict`, with no features cached, beside a peer's command for the same job.

    python benchmarks/speed.py TASK [--image-size 98] [--peer "COMMAND"]

Each command is a new process. A small fit comes first, so that downloading and converting the
model are not timed.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

LABELSIFT = [sys.executable, "-m", "labelsift"]


def timed(name: str, command: list) -> float:
    start = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, command)), **quiet) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {shlex.join(map(str, command))}")
    seconds = time.perf_counter() - start
    print(f"{name}: {seconds:.1f} s, peak {usage.ru_maxrss / 1e6:.2f} GB", flush=True)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("task", type=Path)
    parser.add_argument("--image-size", type=int)
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--peer", type=shlex.split)
    parser.add_argument("--keep", type=Path, help="a new folder for the run and its predictions")
    given = parser.parse_args()
    train, options = given.task / "train", ["--precision", given.precision]
    options += ["--image-size", given.image_size] if given.image_size else []
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        out = given.keep or scratch
        os.environ["LABELSIFT_CACHE"] = str(scratch / "cache")
        for source in islice(train.iterdir(), 2):
            (scratch / "few" / source.name).mkdir(parents=True)
            shutil.copy(next(source.iterdir()), scratch / "few" / source.name)
        timed("set-up", [*LABELSIFT, "fit", scratch / "few", "--out", scratch / "first", *options])
        total = timed("fit", [*LABELSIFT, "fit", train, "--out", out / "run", *options])
        predict = ["predict", out / "run", given.task / "test", "--out", out / "predictions.csv"]
        total += timed("predict", [*LABELSIFT, *predict])
        again = timed("second fit", [*LABELSIFT, "fit", train, "--out", scratch / "b", *options])
    if given.peer:
        peer = timed("peer", given.peer)
        print(f"fit and predict: {peer / total:.2f} times as fast as the peer")
        print(f"second fit: {again / peer:.3f} of the peer's time")


if __name__ == "__main__":
    main()

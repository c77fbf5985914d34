"""Time and memory on large synthetic sets. It runs on Linux.

python benchmarks/large_sets.py audit ROWS CLASSES [--from-disk float16] [--against CHECKOUT]
python benchmarks/large_sets.py copies ROWS [--against CHECKOUT]
python benchmarks/large_sets.py job ROWS [--against CHECKOUT]
python benchmarks/large_sets.py queue ROWS [--against CHECKOUT]

Each measurement has a process of its own, so that it can import another checkout of labelsift.
"""

import argparse
import os
import re
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, wait
from multiprocessing import get_context
from pathlib import Path
from timeit import repeat
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

FEATURES, BLOCK = 384, 2**14
DECISIONS = 32


def synthetic(features: np.ndarray, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Fill `features`, and return their labels and a mask of the fifth of those that is flipped."""
    rng, rows = np.random.default_rng(0), len(features)
    true, flipped = np.arange(rows) % classes, rng.random(rows) < 0.2
    given = np.where(flipped, (true + rng.integers(1, classes, rows)) % classes, true)
    means = 0.5 * rng.standard_normal((classes, FEATURES), np.float32)
    for start in range(0, rows, BLOCK):
        centres = means[true[start : start + BLOCK]]
        features[start : start + BLOCK] = centres + rng.standard_normal(centres.shape, np.float32)
    return given, flipped


def audit(rows: int, classes: int, from_disk: str | None) -> tuple[float, str]:
    """Fit SiftClassifier. With --from-disk, it reads a .npy file of that type, kept in TMPDIR."""
    from sklearn.metrics import average_precision_score, f1_score

    from labelsift import SiftClassifier

    with tempfile.TemporaryDirectory() as folder:
        if from_disk:
            file, shape = f"{folder}/features.npy", (rows, FEATURES)
            labels = synthetic(np.lib.format.open_memmap(file, "w+", from_disk, shape), classes)
            features = np.load(file, mmap_mode="r")
        else:
            features = np.empty((rows, FEATURES), np.float32)
            labels = synthetic(features, classes)
        (given, flipped), start = labels, time.process_time()
        model = SiftClassifier().fit(features, given)
        seconds = time.process_time() - start
    f1 = f1_score(flipped, model.verdicts_ != "clean")
    precision = average_precision_score(flipped, 1 - model.verdict_proba_[:, 0])
    return seconds, f"F1 {100 * f1:.2f}, AP {100 * precision:.2f}"


def copies(rows: int) -> tuple[float, str]:
    """Search synthetic pictures, of which a hundredth have a mirrored copy."""
    from labelsift.audit.sphere import blocks
    from labelsift.data.appearance import APPEARANCE
    from labelsift.structure.images import Images
    from labelsift.structure.relations import relations_of

    rng, planted = np.random.default_rng(0), rows // 100
    x, appearances = rng.standard_normal((rows, FEATURES), np.float32), np.zeros(rows, APPEARANCE)
    for block in blocks(np.arange(rows)):
        coarse = rng.integers(200, size=(len(block), 8, 8)).repeat(4, 1).repeat(4, 2)
        appearances["grey"][block] = coarse + rng.integers(50, size=coarse.shape)
    x[-planted:] = x[:planted] + 0.3 * x[-planted:]
    appearances["grey"][-planted:] = appearances["grey"][:planted, :, ::-1]
    images = Images(x, appearances, [], lambda r: appearances["grey"][r].repeat(4, 1).repeat(4, 2))
    start = time.process_time()
    pictures = relations_of(np.arange(rows), images).pictures
    seconds, matched = time.process_time() - start, pictures[:planted] == pictures[-planted:]
    return seconds, f"{matched.mean():.1%} of the copies found"


def write_pictures(folder: Path, rows: int, classes: int) -> set[str]:
    """Write class folders of 32 px pictures, and return the paths of the flipped fifth."""
    rng, flipped = np.random.default_rng(0), set()
    looks = rng.normal(128, 20, (classes, 8, 8, 3))
    for name in range(classes):
        (folder / str(name)).mkdir(parents=True)
    for row in range(rows):
        true = row % classes
        given = (true + rng.integers(1, classes)) % classes if rng.random() < 0.2 else true
        coarse = rng.normal(looks[true], 40).clip(0, 255).astype(np.uint8)
        picture = Image.fromarray(coarse).resize((32, 32), Image.Resampling.BILINEAR)
        picture.save(folder / (path := f"{given}/{row:08}.bmp"))
        if given != true:
            flipped.add(path)
    return flipped


def job(rows: int) -> tuple[float, str]:
    """Fit and export small pictures in TMPDIR, which are read as a bucket through a file:// URL.

    The backbone is `pixels` at 11 px: it costs no time, and has about as many features as DINOv2.
    """
    from labelsift import fit

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["LABELSIFT_CACHE"] = str(folder / "cache")
        flipped, start = write_pictures(folder / "photos", rows, 100), time.process_time()
        run = fit((folder / "photos").as_uri(), folder / "run", backbone="pixels", image_size=11)
        fitting = time.process_time() - start
        run.export(f"{folder.as_uri()}/clean/labels.csv", format="csv")
        seconds = time.process_time() - start
        changed = set(pd.read_csv(folder / "clean/labels-changes.csv")["path"])
    f1 = 2 * len(changed & flipped) / (len(changed) + len(flipped))
    return seconds, f"{fitting:.0f} s of them in fit, F1 {100 * f1:.2f}"


def queue(rows: int) -> tuple[float, str]:
    """Time the first decision on the review page of a synthetic run, and then later ones."""
    from workflows import opened_page

    from labelsift import fit

    features, rng = np.empty((rows, FEATURES), np.float32), np.random.default_rng(0)
    given, _ = synthetic(features, 50)
    with tempfile.TemporaryDirectory() as folder:
        paths = [f"{folder}/{row}.bmp" for row in range(rows)]
        for path in paths:
            Image.fromarray(rng.integers(256, size=(16, 16), dtype=np.uint8)).save(path)
        table = pd.DataFrame({"path": paths, "label": given})
        page = opened_page(fit(table, f"{folder}/run", features=features, progress=False).path)
        asked, rows_to_decide = {"attribute": "label"}, iter(range(DECISIONS))

        def decide() -> None:
            step = asked | {"classes": {next(rows_to_decide): None}, "seen": {}, "tab": "one"}
            assert page.post("/api/decisions", json=step).status_code == 200
            page.get("/api/changes", query_string=asked)
            assert page.post("/api/queue", json=asked).json["entries"]

        seconds = repeat(decide, timer=time.process_time, number=1, repeat=DECISIONS)
    return seconds[0], f"the slowest later decision {max(seconds[1:]):.2f} s"


def use(checkout: Path) -> None:
    sys.path.insert(0, str(checkout / "src"))


def allocated_bytes(process: int) -> int:
    """Return resident memory without mapped files, whose pages the system can drop at any time."""
    status = Path(f"/proc/{process}/status").read_text()
    return 1024 * sum(map(int, re.findall(r"(?:RssAnon|RssShmem|VmSwap):\s*(\d+)", status)))


def measured(checkout: Path, measure: Any, arguments: dict[str, Any]) -> float:
    """Print the result of `measure` on the code in `checkout`, and return its CPU seconds."""
    with ProcessPoolExecutor(1, get_context("spawn"), use, (checkout,)) as pool:
        process, peak = pool.submit(os.getpid).result(), 0
        running = pool.submit(measure, **arguments)
        while not running.done():
            peak = max(peak, allocated_bytes(process))
            wait([running], timeout=0.05)
        seconds, remarks = running.result()
    print(f"{checkout}: {seconds:.2f} s of CPU, peak {peak / 1e9:.2f} GB, {remarks}", flush=True)
    return seconds


def checkout_at(folder: str) -> Path:
    if not Path(folder, "src/labelsift").is_dir():  # the installed package would be timed instead
        raise argparse.ArgumentTypeError(f"{folder} has no src/labelsift.")
    return Path(folder).resolve()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(required=True)
    for measure in (audit, copies, job, queue):
        command = commands.add_parser(measure.__name__, help=measure.__doc__)
        command.set_defaults(measure=measure)
        command.add_argument("rows", type=int)
        command.add_argument("--against", type=checkout_at, help="another checkout to time too")
        if measure is audit:
            command.add_argument("classes", type=int)
            command.add_argument("--from-disk", choices=["float16", "float32"])
    arguments = vars(parser.parse_args())
    measure, other = arguments.pop("measure"), arguments.pop("against")
    seconds = measured(Path(__file__).resolve().parents[1], measure, arguments)
    if other:
        print(
            f"This checkout takes {seconds / measured(other, measure, arguments):.3f} of that time"
        )


if __name__ == "__main__":
    main()

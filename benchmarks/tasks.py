"""Write tasks: class folders with label noise, and an answer key beside them.

    python benchmarks/tasks.py cifar NAME DATA OUT [--size 10000] [--test-size 5000] [--seed 0]
    python benchmarks/tasks.py plant NAME FOLDER OUT [--outsiders FOLDER] [--seed 0]

For `cifar`, DATA holds CIFAR-10 and CIFAR-100 as torchvision downloads them, and CIFAR-10N's
CIFAR-10_human.pt. For `plant`, FOLDER has true labels; without a test split, a fifth is held out.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.model_selection import train_test_split

from labelsift import noise
from labelsift.bench.published import read_published
from labelsift.data import Dataset, encode, list_images, read_data

CIFAR = {
    "clean": {},
    "human-aggre": {},
    "human-worst": {},
    "closed40": {"symmetric": 0.4},
    "open40": {"outsider": 0.4},
    "mixed": {"symmetric": 0.2, "outsider": 0.2},
    "clustered": {"outsider": 0.2},
}
CROWD_LABELS = {"human-aggre": "aggre_label", "human-worst": "worse_label"}
PLANTED = {
    "clean": {},
    "flip5": {"symmetric": 0.05},
    "flip20": {"symmetric": 0.2},
    "pair15": {"pair": 0.15},
    "far5": {"outsider": 0.05},
    "open20": {"outsider": 0.2},
}
TESTED = 0.2


def part(images: Dataset, rows: np.ndarray) -> Dataset:
    labels = [images.labels["label"][row] for row in rows]
    return Dataset(images.store, [images.paths[row] for row in rows], {"label": labels})


def write_image(images: Dataset, row: int, folder: Path, label: str, number: int) -> str:
    """Copy an image under a name that does not give away where it came from."""
    path = f"{label}/{number:06}{Path(images.paths[row]).suffix or '.bmp'}"
    (folder / label).mkdir(parents=True, exist_ok=True)
    (folder / path).write_bytes(images.store.read(images.paths[row]))
    return path


def write_task(
    out: Path, train: Dataset, test: Dataset, planted: noise.Noise, pool: Dataset | None
) -> None:
    (classes, _), key = encode(train.labels["label"]), []
    for row, (given, outsider) in enumerate(zip(planted.labels, planted.outsiders, strict=True)):
        label, true = classes[given], "" if outsider >= 0 else train.labels["label"][row]
        source = (pool, outsider) if outsider >= 0 else (train, row)
        kind = {"": "out_of_set", label: "clean"}.get(true, "mislabeled")
        key.append((write_image(*source, out / "train", label, row), label, kind, true))
    for row, label in enumerate(test.labels["label"]):
        write_image(test, row, out / "test", label, row)
    columns = ["path", "label", "kind", "true_label"]
    pd.DataFrame(key, columns=columns).to_csv(out / "truth.csv", index=False)


def cluster_outsiders(planted: noise.Noise, pool: Dataset, seed: int) -> None:
    """Give each class outsiders of a few kinds of its own, as an ambiguous search does."""
    kinds = encode(pool.labels["label"])[1]
    shuffled = np.random.default_rng(seed).permutation(kinds.max() + 1)
    for label, kinds_of_class in enumerate(np.array_split(shuffled, planted.labels.max() + 1)):
        supply = np.concatenate([np.flatnonzero(kinds == kind) for kind in kinds_of_class])
        rows = np.flatnonzero((planted.labels == label) & (planted.outsiders >= 0))
        planted.outsiders[rows] = supply[: len(rows)]


def crowd_labels(file: Path, column: str) -> np.ndarray:
    """Read CIFAR-10N's file of pickled arrays, allowing nothing else to be unpickled."""
    rebuild = np.zeros(0).__reduce__()[0]
    arrays = [(rebuild, f"numpy.{core}.multiarray._reconstruct") for core in ("core", "_core")]
    with torch.serialization.safe_globals([*arrays, np.ndarray, np.dtype, np.dtypes.Int64DType]):
        return torch.load(file, weights_only=True)[column]


def cifar(name: str, data: Path, out: Path, size: int, test_size: int, seed: int) -> None:
    train, test = read_published("cifar10", data)
    train, test, pool = part(train, np.arange(size)), part(test, np.arange(test_size)), None
    classes, true = encode(train.labels["label"])
    if "outsider" in CIFAR[name]:
        pool = read_published("cifar100", data)[0]
        pool = part(pool, noise.usable_outsiders(pool.labels["label"], classes))
    planted = noise.plant(true, CIFAR[name], pool_size=len(pool or ()), seed=seed)
    if name in CROWD_LABELS:
        planted.labels[:] = crowd_labels(data / "CIFAR-10_human.pt", CROWD_LABELS[name])[:size]
    if name == "clustered":
        cluster_outsiders(planted, pool, seed)
    write_task(out, train, test, planted, pool)


def plant(name: str, folder: Path, out: Path, outsiders: Path | None, seed: int) -> None:
    (train, test), pool = read_data(folder), list_images(outsiders) if outsiders else None
    if test is None:
        rows = train_test_split(np.arange(len(train)), test_size=TESTED, random_state=seed)
        train, test = (part(train, chosen) for chosen in rows)
    train = part(train, np.random.default_rng(seed).permutation(len(train)))
    true = encode(train.labels["label"])[1]
    planted = noise.plant(true, PLANTED[name], pool_size=len(pool or ()), seed=seed)
    write_task(out, train, test, planted, pool)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(required=True)
    for write, names, source in ((cifar, CIFAR, "data"), (plant, PLANTED, "folder")):
        command = commands.add_parser(write.__name__)
        command.set_defaults(write=write)
        command.add_argument("name", choices=names)
        command.add_argument(source, type=Path)
        command.add_argument("out", type=Path)
        command.add_argument("--seed", type=int, default=0)
    commands.choices["cifar"].add_argument("--size", type=int, default=10_000)
    commands.choices["cifar"].add_argument("--test-size", type=int, default=5_000)
    commands.choices["plant"].add_argument("--outsiders", type=Path)
    given = vars(parser.parse_args())
    if given["out"].exists():
        parser.error(f"{given['out']} exists")
    given.pop("write")(**given)


if __name__ == "__main__":
    main()

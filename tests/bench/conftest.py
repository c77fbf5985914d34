import json

import numpy as np
import pandas as pd
import pytest
import typer
from PIL import Image
from typer.testing import CliRunner

from labelsift.cli.bench import bench as command

COLOURS = {"blue": (40, 40, 215), "green": (40, 215, 40), "red": (215, 40, 40)}
OTHER_COLOURS = {"grey": (128, 128, 128), "white": (230, 230, 230), "yellow": (215, 215, 40)}


def write_image(file, colour, random):
    file.parent.mkdir(parents=True, exist_ok=True)
    pixels = random.normal(colour, 20, (8, 8, 3)).clip(0, 255)
    Image.fromarray(pixels.astype(np.uint8)).save(file)


def write_set(folder, colours, seed):
    random = np.random.default_rng(seed)
    for split, count in (("train", 20), ("test", 8)):
        for name, colour in colours.items():
            for number in range(count):
                write_image(folder / split / name / f"{number}.png", colour, random)
    return folder


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    return write_set(tmp_path_factory.mktemp("colours"), COLOURS, 0)


@pytest.fixture(scope="session")
def outsiders(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outsiders")
    for seed, name in enumerate(("cifar100", "imagenet", "svhn"), 1):
        write_set(folder / name, OTHER_COLOURS, seed)
    return folder


@pytest.fixture(scope="session")
def table_data(tmp_path_factory):
    """Two attributes, a sender to every four images, and no test split."""
    folder, random, rows = tmp_path_factory.mktemp("table"), np.random.default_rng(0), []
    for number in range(80):
        name, dark = list(COLOURS)[number % 3], number % 2
        write_image(folder / f"{number}.png", np.array(COLOURS[name]) / (1 + dark), random)
        rows.append((f"{number}.png", name if number else "?", ["no", "yes"][dark], number // 4))
    frame = pd.DataFrame(rows, columns=["image", "colour", "<dark|$>", "sender"])
    frame.to_csv(folder / "labels.csv", index=False)
    return folder


@pytest.fixture(scope="session")
def bench():
    """Runs the command at smoke scale; keywords are its options."""
    app = typer.Typer()
    app.command()(command)

    def run(*arguments, scale="smoke", **options):
        words = [*arguments, "--scale", scale, "--device", "cpu"]
        for name, value in options.items():
            words += [f"--{name.replace('_', '-')}", value]
        result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    return run


@pytest.fixture(scope="session")
def stored():
    return lambda out: {f.stem: json.loads(f.read_bytes()) for f in out.glob("cells/*.json")}

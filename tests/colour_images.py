"""Class folders of speckled colours with planted noise, and the command line as users run it."""

import subprocess
import sys

import numpy as np
from PIL import Image

COLOURS = {"blue": (0, 0, 150), "green": (0, 150, 0), "red": (150, 0, 0), "yellow": (150, 150, 0)}
PER_CLASS = 24
FLIPPED = {"green/was-red.png": "red", "blue/was-yellow.png": "yellow", "red/was-blue.png": "blue"}
COUNT = PER_CLASS * len(COLOURS) + len(FLIPPED)


def write_speckles(file, colour, seed, side=16):
    file.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(seed).integers(0, 100, (side, side, 3)) + colour
    Image.fromarray(pixels.astype(np.uint8)).save(file)


def write_colours(folder, flipped=FLIPPED, per_class=PER_CLASS, seed=0, side=16):
    true = {f"{name}/{n}.png": name for name in COLOURS for n in range(per_class)} | flipped
    for number, (path, name) in enumerate(true.items()):
        write_speckles(folder / path, COLOURS[name], [seed, number], side)
    return folder


def flags(samples):
    flagged = samples[samples["verdict"].isin(["mislabeled", "out_of_set"])]
    return dict(zip(flagged["path"], flagged["suggested_label"], strict=True))


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and file.name != "lock")
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def command(*words):
    return [sys.executable, "-m", "labelsift", *map(str, words)]


def run_command(*words, **options):
    return subprocess.run(command(*words), capture_output=True, text=True, timeout=300, **options)

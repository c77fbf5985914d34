"""The whole job on scikit-learn's digits, with planted noise."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.datasets import load_digits

from labelsift.api.run import Run
from labelsift.config import Settings
from labelsift.files import Place, explaining_write_errors, path_of
from labelsift.models.hardware import choose_device
from labelsift.pipeline.inputs import Given
from labelsift.pipeline.job import fit_run
from labelsift.progress import showing
from labelsift.runs.writing import RunWriter

CLASSES = 8  # the digits 8 and 9 are the outsiders
OUTSIDERS = 200
FLIPPED = 0.15
TESTED = 0.2
SIDE = 32


def demo(out: Place, *, progress: bool = True) -> Run:
    """Run the whole job on scikit-learn's digits, with planted noise. Nothing is downloaded.

    Parameters
    ----------
    out : path
        The run folder. The images are written to its subfolder "digits".
    progress : bool, default True
        Show progress and notes on stderr.

    Returns
    -------
    Run

    Examples
    --------
    >>> labelsift.demo("demo-run").classes
    {'label': ['0', '1', '2', '3', '4', '5', '6', '7']}
    """
    writer = RunWriter(path_of(out, "out"), Settings(backbone="pixels"), overwrite=False)
    with showing(progress), writer.claim():
        writer.note_input({})  # marks the folder as an unfinished demo before images go in
        _write_images(folder := writer.run.path / "digits")
        fit_run(Given(folder), writer, choose_device("cpu"))
    return Run(out)


def planted() -> pd.DataFrame:
    """Return the answer key: by path, each image's row among the digits and its verdict."""
    digit, rng = load_digits().target, np.random.default_rng(0)
    known = rng.permutation(np.flatnonzero(digit < CLASSES))
    test, train = np.split(known, [round(TESTED * len(known))])
    flipped, clean = np.split(train, [round(FLIPPED * len(train))])
    outsiders = rng.choice(np.flatnonzero(digit >= CLASSES), OUTSIDERS, replace=False)
    label = digit.copy()
    label[flipped] = (digit[flipped] + rng.integers(1, CLASSES, len(flipped))) % CLASSES
    label[outsiders] = rng.integers(0, CLASSES, OUTSIDERS)
    kinds = {"test": test, "clean": clean, "mislabeled": flipped, "out_of_set": outsiders}
    rows = [
        (f"{'test' if kind == 'test' else 'train'}/{label[row]}/{row:04}.png", row, kind)
        for kind, rows_of_kind in kinds.items()
        for row in rows_of_kind
    ]
    return pd.DataFrame(rows, columns=["path", "row", "kind"]).set_index("path")


def compare_with_planted(samples: pd.DataFrame) -> str:
    """Return a sentence that compares the demo's flags with its answer key."""
    kind, verdict = samples["path"].map(planted()["kind"]), samples["verdict"]

    def flagged(wanted: str) -> str:
        verdicts = verdict[kind == wanted]
        return f"{(verdicts != 'clean').sum()} of {len(verdicts)}"

    return (
        f"Planted noise found: {flagged('mislabeled')} flipped labels, "
        f"{flagged('out_of_set')} outsiders. Clean images flagged: {flagged('clean')}."
    )


def _write_images(folder: Path) -> None:
    pixels = (255 - load_digits().images * 255 / 16).round().astype(np.uint8)
    with explaining_write_errors(folder):
        for path, row in planted()["row"].items():
            file, content = folder / str(path), io.BytesIO()
            if not file.is_file() or not file.stat().st_size:
                picture = Image.fromarray(pixels[row])
                picture.resize((SIDE, SIDE), Image.Resampling.BICUBIC).save(content, "PNG")
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content.getvalue())

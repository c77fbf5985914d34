"""Fit on task folders, and score the verdicts and predictions against the answer key.

    python benchmarks/verdicts.py TASK... [--image-size 98] [--method auto] [--seed 0]

A task holds train/CLASS/*, test/CLASS/* and truth.csv (path, kind). Prints a Markdown table.
"""

import argparse
import tempfile
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
from sklearn.metrics import f1_score

import labelsift

Shares = dict[str, float | None]


def detection(task: Path, samples: pd.DataFrame) -> tuple[Shares, float | None]:
    """The scores of the verdicts, and the share of flags that are right."""
    kind = samples["path"].map(pd.read_csv(task / "truth.csv", index_col="path")["kind"])
    noisy, flagged = kind != "clean", samples["verdict"] != "clean"

    def f1(actual: pd.Series, found: pd.Series) -> float | None:
        return f1_score(actual, found) if actual.any() else None

    scores = {
        "F1 noisy": f1(noisy, flagged),
        "F1 out of set": f1(kind == "out_of_set", samples["verdict"] == "out_of_set"),
        "clean flagged": flagged[~noisy].mean(),
    }
    return scores, noisy[flagged].mean() if flagged.any() and noisy.any() else None


def score(task: Path, options: dict) -> Shares:
    with tempfile.TemporaryDirectory() as out:
        run = labelsift.fit(task / "train", out, test=task / "test", progress=False, **options)
        (scores, right_flags), figures = detection(task, run.samples), run.figures["label"]
    return scores | {
        "accuracy": figures["comparison"]["accuracy"],
        "plain accuracy": figures["comparison"]["plain_accuracy"],
        "right flags, stated": figures["expected_right_flags"],
        "right flags, true": right_flags,
    }


def print_table(rows: Iterable[tuple[str, Shares]]) -> None:
    for number, (name, row) in enumerate(rows):
        if number == 0:
            print("| task |", " | ".join(row), "|\n" + "|---" * (len(row) + 1) + "|")
        cells = ("" if share is None else f"{100 * share:.1f}" for share in row.values())
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="+", type=Path)
    parser.add_argument("--image-size", type=int, default=98)
    for name in ("method", "mode", "backbone", "precision", "config"):
        parser.add_argument(f"--{name}")
    for name in ("epochs", "seed"):
        parser.add_argument(f"--{name}", type=int)
    options = vars(parser.parse_args())
    tasks = options.pop("tasks")
    print_table((task.name, score(task, options)) for task in tasks)


if __name__ == "__main__":
    main()

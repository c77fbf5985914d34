"""Fit on task folders, and score the verdicts and predictions against the answer key.

    python benchmarks/verdicts.py TASK... [--image-size 98] [--method auto] [--seed 0]

A task holds train/CLASS/*, test/CLASS/* and truth.csv (path, kind). Prints a Markdown table.
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd
from sklearn.metrics import f1_score

import labelsift


def score(task: Path, options: dict) -> dict[str, float | None]:
    with tempfile.TemporaryDirectory() as out:
        run = labelsift.fit(task / "train", out, test=task / "test", progress=False, **options)
        samples, figures = run.samples, run.figures["label"]
    kind = samples["path"].map(pd.read_csv(task / "truth.csv", index_col="path")["kind"])
    noisy, flagged = kind != "clean", samples["verdict"] != "clean"

    def f1(actual: pd.Series, found: pd.Series) -> float | None:
        return f1_score(actual, found) if actual.any() else None

    return {
        "F1 noisy": f1(noisy, flagged),
        "F1 out of set": f1(kind == "out_of_set", samples["verdict"] == "out_of_set"),
        "clean flagged": flagged[~noisy].mean(),
        "accuracy": figures["comparison"]["accuracy"],
        "plain accuracy": figures["comparison"]["plain_accuracy"],
        "right flags, stated": figures["expected_right_flags"],
        "right flags, true": noisy[flagged].mean() if flagged.any() else None,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="+", type=Path)
    parser.add_argument("--image-size", type=int, default=98)
    for name in ("method", "mode", "backbone", "precision", "config"):
        parser.add_argument(f"--{name}")
    for name in ("epochs", "seed"):
        parser.add_argument(f"--{name}", type=int)
    options = vars(parser.parse_args())
    for number, task in enumerate(options.pop("tasks")):
        row = score(task, options)
        if number == 0:
            print("| task |", " | ".join(row), "|\n" + "|---" * (len(row) + 1) + "|")
        cells = ("" if share is None else f"{100 * share:.1f}" for share in row.values())
        print(f"| {task.name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()

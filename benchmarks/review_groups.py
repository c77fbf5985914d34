"""How well one answer to each of the first groups on the review page finds outsiders.

    python benchmarks/review_groups.py TASK

TASK holds train/ (a folder for each class) and truth.csv (path, true_label; empty for an outsider).
The key stands in for a person: each group gets the true class of most of its images.
"""

import argparse
import json
import re
import tempfile
from pathlib import Path

import pandas as pd
from sklearn.metrics import f1_score

import labelsift
from labelsift.review.app import create_app
from labelsift.runs.folder import RunFolder


def answer_groups(run: Path, true_classes: pd.Series, groups: int) -> dict[int, str | None]:
    """Use the routes as the page does. `true_classes` and the result are by row."""
    client = create_app(run, None).test_client()
    setup = json.loads(re.findall(r'json">(.*?)</script>', client.get("/").text)[0])
    headers = {
        "Origin": "http://localhost",
        "X-Labelsift-Token": setup["token"],
        "X-Labelsift-Edition": setup["edition"],
    }
    attribute = {"attribute": setup["attributes"][0]}
    decided = {}
    for _ in range(groups):
        shown = client.get("/api/groups", query_string=attribute, headers=headers).json["entries"]
        if not shown:
            break
        rows = shown[0]["rows"]
        name = true_classes[rows].mode()[0]
        step = attribute | {"rows": rows, "choice": "class" if name else "out_of_set", "name": name}
        decided |= client.post("/api/decide", json=step, headers=headers).json["decisions"]
    return {int(row): name for row, name in decided.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("task", type=Path)
    parser.add_argument("--groups", type=int, default=100)
    parser.add_argument("--image-size", type=int, default=98)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    key = pd.read_csv(options.task / "truth.csv", dtype=str, na_filter=False, index_col="path")

    def fit(run: Path) -> tuple[pd.Series, pd.Series]:
        labelsift.fit(options.task / "train", run, image_size=options.image_size, seed=options.seed)
        samples = RunFolder(run).results().samples
        return samples["path"].map(key["true_label"]), samples["verdict"] == "out_of_set"

    def report(stage: str, true_classes: pd.Series, found: pd.Series) -> None:
        print(f"F1 for outsiders {stage}: {100 * f1_score(true_classes == '', found):.1f}")

    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch, "run")
        true_classes, found = fit(run)
        report("before review", true_classes, found)
        decided = answer_groups(run, true_classes, options.groups)
        print(f"Decided {len(decided):,} of {len(found):,} images")
        found[list(decided)] = [name is None for name in decided.values()]
        report("with decisions laid over the verdicts", true_classes, found)
        report("after a new fit", *fit(run))


if __name__ == "__main__":
    main()

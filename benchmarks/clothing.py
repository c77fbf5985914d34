"""Whether small classes survive on the clothing photos, and planted flips are still found.

    python benchmarks/clothing.py FOLDER

FOLDER holds images/ and images.csv (image, sender_id, label, kids).
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import labelsift

OPTIONS = {"label_column": ["label", "kids"], "unlabeled": "Not sure", "group_column": "sender_id"}


def flags(folder, table):
    with tempfile.TemporaryDirectory() as out:
        run = labelsift.fit(folder / "images", out, labels=table, progress=False, **OPTIONS)
        print("Too small to judge:", run.figures["label"]["too_small"])
        samples = run.samples
    return samples.assign(flagged=samples["verdict"].isin(["mislabeled", "out_of_set"]))


if __name__ == "__main__":
    folder, rng = Path(sys.argv[1]), np.random.default_rng(0)
    table = pd.read_csv(folder / "images.csv", dtype=str)
    by_class = flags(folder, table).groupby(["attribute", "label"])["flagged"]
    print(by_class.agg(images="size", flagged=lambda own: round(100 * own.mean(), 1)).to_string())
    names = sorted(set(table["label"]) - {"Not sure"})
    chosen = (rng.random(len(table)) < 0.1) & (table["label"] != "Not sure")
    others = [rng.choice([n for n in names if n != own]) for own in table["label"][chosen]]
    table.loc[chosen, "label"] = others
    samples = flags(folder, table).query("attribute == 'label'")
    planted = samples["path"].map(lambda path: Path(path).stem).isin(table["image"][chosen])
    print(f"Flagged {samples['flagged'][planted].mean():.1%} of {planted.sum()} flipped labels")

"""The main job done with cleanlab, as the peer that `speed.py job` is timed against.

    python benchmarks/peer.py TASK OUT [--image-size 98] [--backbone facebook/dinov2-small]

It uses nothing from labelsift, and needs `pip install 'cleanlab[datalab]'`. Transformers embeds
TASK/train in float32, cleanlab finds the label issues and the outliers, and a classifier that is
trained without them predicts TASK/test. OUT gets samples.csv and predictions.csv.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.preprocessing import normalize

BATCH = 32
INVERSE_PENALTIES = [0.3, 1, 3, 10, 30]

Embed = Callable[[list[Path]], np.ndarray]


def embedder(backbone: str, side: int) -> Embed:
    from transformers import AutoImageProcessor, AutoModel

    model = AutoModel.from_pretrained(backbone).eval()
    sizes = {"size": {"shortest_edge": side}, "crop_size": {"height": side, "width": side}}
    processor = AutoImageProcessor.from_pretrained(backbone, **sizes)

    @torch.inference_mode()
    def embed(files: list[Path]) -> np.ndarray:
        features = []
        for start in range(0, len(files), BATCH):
            images = [Image.open(file).convert("RGB") for file in files[start : start + BATCH]]
            output = model(**processor(images, return_tensors="pt"))
            features.append(output.pooler_output.flatten(1).numpy().copy())
        return normalize(np.concatenate(features))

    return embed


def run(task: Path, out: Path, embed: Embed) -> None:
    from cleanlab import Datalab

    train, test = (sorted((task / split).glob("*/*")) for split in ("train", "test"))
    classes, labels = np.unique([file.parent.name for file in train], return_inverse=True)
    features = embed(train)

    search = GridSearchCV(LogisticRegression(max_iter=300), {"C": INVERSE_PENALTIES}, cv=3)
    classifier = search.fit(features, labels).best_estimator_
    probabilities = cross_val_predict(classifier, features, labels, cv=5, method="predict_proba")
    lab = Datalab({"label": labels}, label_name="label", verbosity=0)
    lab.find_issues(
        features=features, pred_probs=probabilities, issue_types={"label": {}, "outlier": {}}
    )
    mislabeled, outside = lab.issues[["is_label_issue", "is_outlier_issue"]].to_numpy(bool).T
    clean = ~(mislabeled | outside)
    predictions = classes[classifier.fit(features[clean], labels[clean]).predict(embed(test))]

    def paths(files: list[Path]) -> list[str]:
        return [f"{file.parent.name}/{file.name}" for file in files]

    samples = {
        "path": paths(train),
        "verdict": np.select([outside, mislabeled], ["out_of_set", "mislabeled"], "clean"),
        "suggested_label": classes[probabilities.argmax(1)],
    }
    out.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(samples).to_csv(out / "samples.csv", index=False)
    table = pd.DataFrame({"path": paths(test), "prediction": predictions})
    table.to_csv(out / "predictions.csv", index=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("task", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--image-size", type=int, default=224)
    parser.add_argument("--backbone", default="facebook/dinov2-small")
    given = parser.parse_args()
    run(given.task, given.out, embedder(given.backbone, given.image_size))


if __name__ == "__main__":
    main()

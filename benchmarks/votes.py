"""The consensus of several people's votes, by labelsift and its peers, and what many votes cost.

    python benchmarks/votes.py tasks TASK... [--image-size 126]
    python benchmarks/votes.py scale [--images 100000]

A TASK is a folder with images/, labels.csv (image, label, and annotator if known) and truth.csv
(image, true_label). The peers need `pip install cleanlab crowd-kit`, and get labelsift's features.
"""

import argparse
import resource
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import normalize

import labelsift
from labelsift.audit import audit
from labelsift.audit.records import Labels, Votes
from labelsift.progress import showing

RANKED_FROM = 20  # votes; with fewer, an annotator's true accuracy is mostly luck
INVERSE_PENALTIES = [0.3, 1, 3, 10, 30]

Scores = dict[str, float]
Estimate = tuple[pd.Series, pd.Series]  # each image's consensus, and each annotator's quality


def agreement(votes: pd.DataFrame, classes: pd.Series) -> pd.Series:
    return (votes["label"] == votes["image"].map(classes)).groupby(votes["annotator"]).mean()


def dawid_skene(votes: pd.DataFrame) -> Estimate:
    from crowdkit.aggregation import DawidSkene

    consensus = DawidSkene().fit_predict(
        votes.rename(columns={"image": "task", "annotator": "worker"})
    )
    return consensus, agreement(votes, consensus)


def crowdlab(votes: pd.DataFrame, features: pd.DataFrame) -> list[Estimate]:
    """Return an estimate for each penalty, before and after retraining on the first consensus."""
    from cleanlab import multiannotator

    classes, numbers = np.unique(votes["label"], return_inverse=True)
    wide = votes.assign(label=numbers).pivot(index="image", columns="annotator", values="label")
    vectors, estimates = normalize((features - features.mean()).loc[wide.index]), []
    for inverse_penalty in INVERSE_PENALTIES:
        model = LogisticRegression(C=inverse_penalty, max_iter=300)
        consensus = multiannotator.get_majority_vote_label(wide)
        for _ in range(2):
            probabilities = cross_val_predict(model, vectors, consensus, method="predict_proba")
            result = multiannotator.get_label_quality_multiannotator(
                wide, probabilities, return_detailed_quality=False, verbose=False
            )
            consensus = result["label_quality"]["consensus_label"].to_numpy(int)
            quality = result["annotator_stats"]["annotator_quality"]
            estimates.append((pd.Series(classes[consensus], wide.index), quality))
    return estimates


def compare(task: Path, image_size: int) -> pd.DataFrame:
    votes, key = (
        pd.read_csv(task / name, dtype=str, na_filter=False) for name in ("labels.csv", "truth.csv")
    )
    truth, named = key.set_index("image")["true_label"], "annotator" in votes
    if not named:  # the peers need a name, so an image's first vote is the first annotator's
        votes["annotator"] = votes.groupby("image").cumcount()
    true_accuracy = agreement(votes, truth)[votes.groupby("annotator").size() >= RANKED_FROM]

    def score(consensus: pd.Series, quality: pd.Series | None) -> Scores:
        ranking = true_accuracy.corr(quality, method="spearman") if named else np.nan
        return {"consensus": (consensus.reindex(truth.index) == truth).mean(), "ranking": ranking}

    with tempfile.TemporaryDirectory() as out:
        options = {"labels": task / "labels.csv", "image_size": image_size, "progress": False}
        run = labelsift.fit(task / "images", Path(out) / "run", **options)
        samples = run.samples.set_index("path")
        features = pd.DataFrame(np.array(run.features, np.float32), samples.index)
        quality = run.annotators.set_index("annotator")["accuracy"] if named else None
        low, high = run.figures["label"]["noise_interval"]
    majority, flagged = samples["label"], samples["p_clean"] < 0.5
    wrong = majority != truth.reindex(samples.index)
    flags = {
        "flags": flagged.mean(),
        "stated right": 1 - samples["p_clean"][flagged].mean(),
        "right": wrong[flagged].mean(),
        "noise from": low,
        "to": high,
    }
    rows = {
        "majority": score(majority, agreement(votes, majority)),
        "Dawid-Skene": score(*dawid_skene(votes)),
        # The key picks the best of CROWDLAB's runs for each figure, which no user could.
        "CROWDLAB": dict(pd.DataFrame(score(*one) for one in crowdlab(votes, features)).max()),
        "labelsift": score(samples["suggested_label"], quality) | flags,
    }
    return 100 * pd.DataFrame(rows).T


def scale(count: int, n_classes: int = 100, votes_each: int = 10) -> pd.DataFrame:
    """Audit made-up features with one label each, then with votes. Memory is the peak so far."""
    rng, n_annotators = np.random.default_rng(0), count // 20
    truth = rng.integers(n_classes, size=count)
    features = rng.standard_normal((count, 384), np.float32)
    features += 0.2 * rng.standard_normal((n_classes, 384), np.float32)[truth]
    rows = np.arange(count).repeat(votes_each)
    annotators = rng.integers(n_annotators, size=len(rows))
    knows = rng.random(len(rows)) < rng.beta(2, 2, n_annotators)[annotators]
    voted = np.where(knows, truth[rows], rng.integers(n_classes, size=len(rows)))
    votes = Votes(rows, annotators, voted, n_annotators)
    majority = Labels.plain(np.ravel(votes.counts(count, n_classes).argmax(axis=1)), n_classes)
    cases = {"one label": majority, f"{len(rows):,} votes": replace(majority, votes=votes)}
    figures = {}
    for name, labels in cases.items():
        start = time.process_time()
        with showing(False):
            suggested = audit(features, labels).verdicts.suggested
        figures[name] = {
            "CPU seconds": time.process_time() - start,
            "peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9,
            "majority": 100 * (labels.given == truth).mean(),
            "consensus": 100 * (suggested == truth).mean(),
        }
    return pd.DataFrame(figures).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(dest="command", required=True)
    tasks = commands.add_parser("tasks")
    tasks.add_argument("tasks", nargs="+", type=Path)
    tasks.add_argument("--image-size", type=int, default=126)
    commands.add_parser("scale").add_argument("--images", type=int, default=100_000)
    args = parser.parse_args()
    if args.command == "scale":
        print(scale(args.images).round(1).to_string())
        return
    for task in args.tasks:
        print(task.name, compare(task, args.image_size).round(1).to_string(na_rep=""), sep="\n")


if __name__ == "__main__":
    main()

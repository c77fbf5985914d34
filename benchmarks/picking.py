"""What the images of `labelsift pick` are worth, beside random picks and cleanlab's ActiveLab.

    python benchmarks/picking.py TASK... [--seeds 5] [--image-size 126]     # needs cleanlab

A task with train/CLASS/* and test/CLASS/* measures first labels: from 5 labelled images a class,
the test accuracy after 100 picks. A task with images/, labels.csv (image, label; a row for each
vote) and truth.csv (image, true_label) measures second votes: from one vote each, the wrong
consensus labels after 600 picks. All picks are made at once, and the same audit follows each.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.preprocessing import normalize

import labelsift
from labelsift.audit import Audit, audit
from labelsift.audit.records import CLEAN, NO_LABEL, OUT_OF_SET, Labels, Votes
from labelsift.picking.choice import Pool, choose
from labelsift.progress import showing
from labelsift.runs.beliefs import Alternatives, p_suggestion_is_right

LABELS_PER_CLASS, FIRST_LABELS, MORE_RANDOM_LABELS, SECOND_VOTES = 5, 100, 150, 600
Scores = dict[str, float]


def picked(features: np.ndarray, labels: Labels, result: Audit, count: int) -> np.ndarray:
    """Choose as `pick` does, from an audit in place of a run."""
    unlabelled, probabilities = labels.given == NO_LABEL, result.verdicts.probabilities
    candidates, p_member = result.candidates, 1 - probabilities[:, OUT_OF_SET]
    weights = candidates.probabilities if result.posterior is None else result.posterior
    alternatives = Alternatives(candidates.classes, weights).without(labels.given)
    p_suggested = p_suggestion_is_right(result.verdicts, alternatives)
    doubt = np.where(
        unlabelled,
        p_member * (1 - candidates.probabilities.max(1)).clip(0),
        1 - np.max([probabilities[:, CLEAN], p_suggested, 1 - p_member], axis=0),
    )
    everything = np.ones(len(features), bool)
    pool = Pool(features, unlabelled, everything, doubt, 1 - p_member, np.arange(len(features)))
    return choose(pool, count)


def active_lab(features: np.ndarray, given: np.ndarray, count: int) -> np.ndarray:
    """Choose by ActiveLab, with a tuned logistic regression, as in cleanlab's tutorial."""
    from cleanlab.multiannotator import get_active_learning_scores

    features, labelled = normalize(features - features.mean(0)), given != NO_LABEL
    known, labels = features[labelled], given[labelled]
    grid = {"C": [1, 4, 16, 64]}
    search = GridSearchCV(LogisticRegression(max_iter=300), grid, scoring="neg_log_loss", cv=3)
    model = search.fit(known, labels).best_estimator_
    out_of_fold = cross_val_predict(model, known, labels, method="predict_proba")
    others = None if labelled.all() else model.predict_proba(features[~labelled])
    scores = np.zeros(len(given))
    scores[labelled], scores[~labelled] = get_active_learning_scores(
        labels[:, None].astype(float), out_of_fold, others
    )
    return np.argsort(scores, kind="stable")[:count]


def first_labels(
    features: np.ndarray, true: np.ndarray, test: tuple[np.ndarray, np.ndarray], seed: int
) -> Scores:
    """Return test accuracies. A pick that has a label already is spent for nothing."""
    random, n_classes = np.random.default_rng(seed), true.max() + 1
    given = np.full(len(true), NO_LABEL)
    for number in range(n_classes):
        members = np.flatnonzero(true == number)
        given[random.choice(members, LABELS_PER_CLASS, replace=False)] = number
    labels, shuffled = Labels.plain(given, n_classes), random.permutation(np.flatnonzero(given < 0))

    def accuracy(picks: np.ndarray) -> float:
        known = given.copy()
        known[picks] = true[picks]
        head = audit(features, Labels.plain(known, n_classes)).head
        predicted = head(torch.as_tensor(test[0]).float())[0].argmax(1).numpy()
        return 100 * float((predicted == test[1]).mean())

    picks = {
        "before": shuffled[:0],
        f"{FIRST_LABELS} random": shuffled[:FIRST_LABELS],
        f"{MORE_RANDOM_LABELS} random": shuffled[:MORE_RANDOM_LABELS],
        "ActiveLab": active_lab(features, given, FIRST_LABELS),
        "labelsift": picked(features, labels, audit(features, labels), FIRST_LABELS),
    }
    return {name: accuracy(rows) for name, rows in picks.items()}


def second_votes(features: np.ndarray, votes: np.ndarray, true: np.ndarray, seed: int) -> Scores:
    """Return counts of wrong consensus labels. `votes` has a column for each of several votes."""
    random, n_classes, everything = (
        np.random.default_rng(seed),
        true.max() + 1,
        np.arange(len(true)),
    )
    first, second = random.permuted(votes, axis=1)[:, :2].T
    labels = Labels.plain(first, n_classes)
    before = audit(features, labels)

    def errors(picks: np.ndarray) -> int:
        rows = np.r_[everything, picks]
        cast = Votes(rows, np.full(len(rows), -1), np.r_[first, second[picks]], 0)
        return int((audit(features, replace(labels, votes=cast)).verdicts.suggested != true).sum())

    picks = {
        "random": random.choice(everything, SECOND_VOTES, replace=False),
        "ActiveLab": active_lab(features, first, SECOND_VOTES),
        "labelsift": picked(features, labels, before, SECOND_VOTES),
    }
    scores: Scores = {"before": int((before.verdicts.suggested != true).sum())}
    return scores | {name: errors(rows) for name, rows in picks.items()}


def features_of(folder: Path, paths: list[str], image_size: int) -> np.ndarray:
    """Return the product's features, from a fit on labels that mean nothing."""
    table = pd.DataFrame({"path": paths, "label": np.resize(["a", "b"], len(paths))})
    with TemporaryDirectory() as out:
        run = labelsift.fit(folder, out, labels=table, image_size=image_size, names=False)
        return pd.DataFrame(run.features, run.samples["path"]).loc[paths].to_numpy()


def scores_of(task: Path, seeds: int, image_size: int) -> Iterator[Scores]:
    if (task / "labels.csv").exists():
        truth = pd.read_csv(task / "truth.csv", dtype=str)
        true, classes = pd.factorize(truth["true_label"], sort=True)
        cast = pd.read_csv(task / "labels.csv", dtype=str).groupby("image")["label"].agg(list)
        votes = np.array([classes.get_indexer(names) for names in cast[truth["image"]]])
        features = features_of(task / "images", truth["image"].tolist(), image_size)
        return (second_votes(features, votes, true, seed) for seed in range(seeds))
    files = sorted([*task.glob("train/*/*"), *task.glob("test/*/*")])
    paths = [file.relative_to(task).as_posix() for file in files]
    true = np.unique([file.parent.name for file in files], return_inverse=True)[1]
    features, held_out = features_of(task, paths, image_size), np.char.startswith(paths, "test/")
    test = features[held_out], true[held_out]
    return (first_labels(features[~held_out], true[~held_out], test, seed) for seed in range(seeds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", type=Path, nargs="+")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--image-size", type=int, default=126)
    given = parser.parse_args()
    for task in given.tasks:
        with showing(False):
            scores = pd.DataFrame(scores_of(task, given.seeds, given.image_size))
        print(f"{task.name}: mean ± standard error over {given.seeds} seeds")
        for name, values in scores.items():
            print(f"  {name:12}{values.mean():6.1f} ± {values.sem():.1f}", flush=True)


if __name__ == "__main__":
    main()

"""Score verdicts and predictions on task folders against their answer keys.

    python benchmarks/verdicts.py TASK... [--set NAME=VALUE...] [--json FILE]
    python benchmarks/verdicts.py TASK... --cleanlab      # needs cleanlab[datalab]
    python benchmarks/verdicts.py TASK... --ablations     # the audit without each of its parts
    python benchmarks/verdicts.py TASK... --answers       # after 50 answers at random

A task holds train/CLASS/*, truth.csv (path, kind) and perhaps test/CLASS/*. `--set` takes any
setting, as in `image_size=98` or `iterative.margin=0.5`. Prints a Markdown table of percentages.
"""

import argparse
import json
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize

import labelsift
from labelsift import metrics
from labelsift.audit import audit
from labelsift.audit.config import NEVER, Config, Normal
from labelsift.audit.records import VERDICTS, Labels
from labelsift.config.loading import load_settings
from labelsift.models.hardware import choose_device
from labelsift.pipeline.embedding import embed_splits
from labelsift.pipeline.inputs import Given, read_splits
from labelsift.progress import showing
from labelsift.runs.writing import RunWriter

Rows = Iterator[tuple[str, dict[str, float | None]]]  # a variant's name, and its scores
ANSWERS, DRAWS = 50, 5
OFF = Normal(0, 0)
ABLATIONS: dict[str, dict[str, Any]] = {
    "whole": {},
    "no recursion": {"recursive": False},
    "no bend": {"knee": 1e2, "usual_sharpness": (3.6, 2.4)},
    "no class bias": {"class_bias": OFF},
    "no popularity": {"popularity": OFF},
    "no look-alikes": {"look_alike_slope": 0},
    "no pairs": {"pair_log_odds": NEVER},
    "no second unit": {"guesses_per_error": 0},
    "no sure mistakes": {"sure_mistakes": 0},
    "no overlap": {"overlap_accepted": 0},
    "no scattered outsiders": {"scattered_bias": NEVER},
    "no foreign outsiders": {"foreign_log_odds": NEVER},
    "no hidden outsiders": {"hidden_outsiders": 0},
    "no unusual images": {"unusual_is_junk": 0},
}


class EmbeddedTask(NamedTuple):
    features: np.ndarray
    labels: Labels
    kinds: np.ndarray
    test: tuple[np.ndarray, np.ndarray] | None


def kinds_of(task: Path, paths: list[str]) -> np.ndarray:
    return pd.read_csv(task / "truth.csv", index_col="path")["kind"][paths].to_numpy(str)


def embedded(task: Path, settings: dict[str, Any]) -> EmbeddedTask:
    """Take the first two stages of `fit`."""
    chosen, given = load_settings(settings), Given(task / "train", test=test_of(task))
    with tempfile.TemporaryDirectory() as out:
        splits = read_splits(given, RunWriter(Path(out), chosen, overwrite=False))
    found, test = embed_splits(splits, chosen, choose_device("auto")), None
    (attribute,), splits = found.splits.attributes, found.splits
    if found.test:
        test = (
            found.test.features,
            pd.Index(attribute.classes).get_indexer(splits.test.labels["label"]),
        )
    kinds = kinds_of(task, splits.train.paths)
    return EmbeddedTask(found.train.features, attribute.labels, kinds, test)


def test_of(task: Path) -> Path | None:
    return task / "test" if (task / "test").exists() else None


def with_answers(task: Path, settings: dict[str, Any]) -> Rows:
    """Trust the key on some images drawn at random, and score the rest. Each figure is a mean."""
    x, labels, kinds, _ = embedded(task, settings)
    key = pd.read_csv(task / "truth.csv", dtype=str, na_filter=False).sort_values("path")
    scores, true = [], pd.Index([*sorted(set(key["label"])), ""]).get_indexer(key["true_label"])
    for seed in range(DRAWS):
        rows = np.random.default_rng(seed).choice(np.flatnonzero(kinds != "unsure"), ANSWERS, False)
        rest = ~np.isin(np.arange(len(x)), rows)
        found = audit(x, replace(labels, trusted=np.where(rest, -1, true))).verdicts
        verdicts, p_clean = np.array(VERDICTS)[found.kinds], found.probabilities[:, 0]
        scores.append(metrics.verdict_scores(kinds[rest], verdicts[rest], p_clean[rest]))
    yield f"{ANSWERS} answers", pd.DataFrame(scores, dtype=float).mean().to_dict()


def with_labelsift(task: Path, settings: dict[str, Any]) -> Rows:
    test = test_of(task)
    with tempfile.TemporaryDirectory() as out:
        run = labelsift.fit(task / "train", out, test=test, config=settings, progress=False)
        samples, comparison = run.samples, run.figures["label"]["comparison"] if test else {}
        tested = run.test_samples
    scores = metrics.verdict_scores(
        kinds_of(task, samples["path"]),
        samples["verdict"].to_numpy(),
        samples["p_clean"].to_numpy(),
    )
    accuracies = {"accuracy": comparison.get("accuracy"), "plain": comparison.get("plain_accuracy")}
    right = (tested["label"] == tested["prediction"]).to_numpy()
    error = metrics.calibration_error(right, tested["confidence"].to_numpy(float))
    yield "labelsift", scores | accuracies | {"ECE": error}


def with_ablations(task: Path, settings: dict[str, Any]) -> Rows:
    x, labels, kinds, test = embedded(task, settings)
    for name, changes in ABLATIONS.items():
        found = audit(x, labels, config=Config(**changes))
        verdicts, p_clean = np.array(VERDICTS)[found.verdicts.kinds], found.verdicts.probabilities
        scores = metrics.verdict_scores(kinds, verdicts, p_clean[:, 0])
        if test:
            probabilities = found.head(torch.from_numpy(test[0]))[0].numpy()
            scores["accuracy"] = metrics.share(metrics.top_k_hits(probabilities, test[1]))
        yield name, scores


def with_cleanlab(task: Path, settings: dict[str, Any]) -> Rows:
    """Give cleanlab its best: each figure is the highest of many settings, picked with the key."""
    from cleanlab import Datalab
    from cleanlab.classification import CleanLearning
    from cleanlab.filter import find_label_issues
    from cleanlab.rank import get_label_quality_scores

    x, labels, kinds, test = embedded(task, settings)
    x, given, tried, accuracies = normalize(x), labels.given, [], []
    lab = Datalab({"given": given}, label_name="given", verbosity=0)
    lab.find_issues(features=x, issue_types={"outlier": {}})
    outlier, typical = lab.issues["is_outlier_issue"], lab.issues["outlier_score"].to_numpy()
    regression, penalties = LogisticRegression(max_iter=300), {"C": [0.3, 1, 3, 10, 30, 100]}
    models = [
        GridSearchCV(regression, penalties, cv=3, scoring=scoring).fit(x, given).best_estimator_
        for scoring in ("accuracy", "neg_log_loss")
    ]
    for model in [*models, KNeighborsClassifier(20, weights="distance")]:
        out_of_fold = cross_val_predict(model, x, given, method="predict_proba").astype(float)
        for (rule, ranking), with_outliers in product(CLEANLAB_RULES, (False, True)):
            wrong = find_label_issues(given, out_of_fold, filter_by=rule, n_jobs=1)
            verdicts = np.select([outlier & with_outliers, wrong], VERDICTS[:0:-1], "clean")
            quality = get_label_quality_scores(given, out_of_fold, method=ranking)
            tried.append(metrics.verdict_scores(kinds, verdicts, quality * typical**with_outliers))
        if test:
            cleaned = CleanLearning(model, seed=0, find_label_issues_kwargs={"n_jobs": 1})
            cleaned.fit(x, given, pred_probs=out_of_fold)
            accuracies.append(cleaned.score(normalize(test[0]), test[1]))
    tried.append(metrics.verdict_scores(kinds, np.where(outlier, "out_of_set", "clean"), typical))
    table = pd.DataFrame(tried, dtype=float)
    best = table[["F1", "AP", "F1 out of set"]].max().to_dict()
    best["clean flagged"] = table["clean flagged"][:-1].min() if table["F1"].isna().all() else None
    yield "cleanlab", best | {"accuracy": max(accuracies, default=None)}


CLEANLAB_RULES = [
    ("prune_by_noise_rate", "self_confidence"),
    ("confident_learning", "normalized_margin"),
    ("predicted_neq_given", "confidence_weighted_entropy"),
]


def parse_settings(assignments: list[str]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for assignment in assignments:
        name, value = assignment.split("=", 1)
        with suppress(ValueError):
            value = json.loads(value)
        table, _, key = name.rpartition(".")
        (values.setdefault(table, {}) if table else values)[key] = value
    return values


def markdown(table: pd.DataFrame) -> str:
    cells = table.map(lambda value: "" if pd.isna(value) else f"{value:.1f}").reset_index()
    lines = [cells.columns, ["---"] * cells.shape[1], *cells.to_numpy()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="+", type=Path)
    parser.add_argument("--set", nargs="+", default=[], metavar="NAME=VALUE")
    parser.add_argument("--json", type=Path, help="add the raw scores to this JSON Lines file")
    parser.set_defaults(score=with_labelsift)
    for flag, score in {
        "--cleanlab": with_cleanlab,
        "--ablations": with_ablations,
        "--answers": with_answers,
    }.items():
        parser.add_argument(flag, dest="score", action="store_const", const=score)
    given = parser.parse_args()
    with showing(False):
        rows = {
            (task.name, variant): {name: metrics.percent(value) for name, value in scores.items()}
            for task in given.tasks
            for variant, scores in given.score(task, parse_settings(given.set))
        }
    table = pd.DataFrame.from_dict(rows, "index", float).rename_axis(["task", "variant"])
    print(
        markdown(table), markdown(table.groupby("variant", sort=False).mean()), sep="\n\nMeans\n\n"
    )
    if given.json:
        raw = table.reset_index().assign(settings=" ".join(given.set))
        raw.to_json(given.json, orient="records", lines=True, mode="a")


if __name__ == "__main__":
    main()

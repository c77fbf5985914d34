"""The figures and notes of a run. The test set is used here and nowhere before."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from scipy.cluster.hierarchy import DisjointSet

from labelsift import metrics
from labelsift.audit.records import NO_LABEL, VERDICTS
from labelsift.data.wording import count, some
from labelsift.engine.embedder import Embedder
from labelsift.inference.classifier import Classifier
from labelsift.pipeline.embedding import Features
from labelsift.pipeline.training import AttributeResult, Fitted
from labelsift.runs.record import USELESS_NAMES, Comparison, Figures
from labelsift.runs.results import IN_BOTH_SETS, UNLABELED, UNUSUAL_GROUP
from labelsift.structure import evaluation
from labelsift.structure.faults import wide_share

MANY_WIDE = 0.1  # of the images


def held_out_predictions(fitted: Fitted, test_samples: pd.DataFrame) -> pd.DataFrame:
    """Return the test rows of known classes; without any, the out-of-fold training rows."""
    parts = []
    for result in fitted.results:
        name, classes = result.attribute.name, np.array(result.attribute.classes, object)
        rows = test_samples[
            (test_samples["attribute"] == name) & test_samples["label"].isin(classes)
        ]
        if rows.empty and fitted.classifier.network is None:  # a network has seen every label
            given, candidates = result.attribute.labels.given, result.audit.candidates
            best = candidates.probabilities.argmax(1)[:, None]
            columns = {
                "attribute": name,
                "label": classes[given],
                "prediction": classes[np.take_along_axis(candidates.classes, best, 1)[:, 0]],
                "confidence": candidates.probabilities.max(1),
            }
            rows = pd.DataFrame(columns)[given != NO_LABEL]
        parts.append(rows[["attribute", "label", "prediction", "confidence"]])
    return pd.concat(parts, ignore_index=True)


def attribute_figures(
    result: AttributeResult,
    samples: pd.DataFrame,
    test_samples: pd.DataFrame,
    held_out: pd.DataFrame,
    baseline_accuracy: float | None,
) -> Figures:
    """The tables are those of all attributes. `baseline_accuracy` is on the test set."""
    name, classes, audit = result.attribute.name, result.attribute.classes, result.audit
    rows, test, held_out = (t[t["attribute"] == name] for t in (samples, test_samples, held_out))
    counts = rows["verdict"].value_counts()
    flagged = (rows["verdict"].isin(VERDICTS[1:]) & ~rows["trusted"]).to_numpy()
    labelled = int((rows["label"] != "").sum())
    baseline_agreement = result.baseline.agreement if result.baseline and len(held_out) else None
    agreement = result.history[-1]["accuracy_on_given_labels"]
    figures = Figures(
        counts={verdict: int(counts.get(verdict, 0)) for verdict in (*VERDICTS, UNLABELED)},
        expected_right_flags=metrics.stated_precision(rows["p_clean"].to_numpy(), flagged),
        too_small=[classes[number] for number in audit.unjudged_classes],
        trusted=int(rows["trusted"].sum()),
        comparison=Comparison("given labels", labelled, agreement, baseline_agreement),
        unjudged=int((~rows["judged"]).sum()),
        overlapping=_connected(audit.overlapping, classes),
        unusual=int(rows["notes"].str.contains(UNUSUAL_GROUP).sum()),
        name_usefulness=audit.name_usefulness,
        per_class=evaluation.per_class(held_out, classes) if len(held_out) else {},
        coverage=evaluation.coverage(held_out),
        leaked=int(test["leaked"].sum()),
        test_flags=int(test["verdict"].isin(VERDICTS[1:]).sum()),
        noise_interval=audit.noise_interval,
        prior_interval=audit.prior_interval,
        junk_checked=(audit.name_usefulness or 0) >= USELESS_NAMES,
    )
    if (test := test[test["label"].isin(classes)]).empty:
        return figures
    right = (test["label"] == test["prediction"]).to_numpy()
    return replace(
        figures,
        comparison=Comparison("test", len(test), right.mean(), baseline_accuracy),
        accuracy_without_leaks=metrics.share(right[~test["leaked"].to_numpy(bool)]),
    )


def plain_test_accuracy(
    result: AttributeResult, features: Features, device: torch.device
) -> float | None:
    """Return the test accuracy of the baseline, which is trained on the given labels."""
    test = features.splits.test
    if not (result.baseline and test and features.test):
        return None
    texts = pd.Index(test.labels[result.attribute.name])
    truth = pd.Index(result.attribute.classes).get_indexer(texts)
    embedded = features.test
    if result.baseline_network:
        embedder = Embedder.trained(result.baseline_network, device)
        embedded = embedder.alone(test.store, test.paths, "for the baseline")
    ((best, _, _),) = Classifier(None, [result.baseline.head]).likeliest(embedded.features)
    return metrics.share((best[:, 0] == truth)[truth != NO_LABEL])


def all_right_at_once(test_samples: pd.DataFrame, classes: dict[str, list[str]]) -> float | None:
    """Return the share of test images with every attribute right, if there are several."""
    if len(classes) == 1 or test_samples.empty:
        return None
    labels, predictions = (
        test_samples.pivot(index="path", columns="attribute", values=column)
        for column in ("label", "prediction")
    )
    return metrics.share(
        (labels == predictions)[labels.isin(classes).all(axis=1)].all(axis=1).to_numpy()
    )


def _connected(pairs: np.ndarray, names: list[str]) -> list[list[str]]:
    sets = DisjointSet(pairs.ravel().tolist())
    for pair in pairs.tolist():
        sets.merge(*pair)
    return sorted([names[number] for number in sorted(members)] for members in sets.subsets())


def closing_notes(
    features: Features, figures: dict[str, Figures], skipped: pd.DataFrame, duplicates: pd.DataFrame
) -> list[str]:
    notes = [
        f"Classes of '{attribute}' too small or too hard to judge: {some(of_attribute.too_small)}."
        for attribute, of_attribute in figures.items()
        if of_attribute.too_small
    ]
    training = duplicates[duplicates["split"] == "train"].groupby("picture")["label"].nunique()
    for number, words in (
        ((training > 1).sum(), "under more than one label in training"),
        (
            duplicates["picture"][duplicates["problem"] == IN_BOTH_SETS].nunique(),
            "in both the training and the test set",
        ),
    ):
        if number:
            notes.append(
                f"Duplicates: {count(int(number), 'picture')} {words}; see duplicates.csv."
            )
    share = wide_share(features.train.appearances)
    if features.preprocessing.crop_share and share >= MANY_WIDE:
        notes.append(
            f"The crop to a central square cuts half or more off {share:.0%} of the images. "
            "--resize squeeze or --resize pad keeps them whole."
        )
    if len(skipped):
        notes.append(f"Skipped: {count(len(skipped), 'file')}; see skipped.csv.")
    return notes

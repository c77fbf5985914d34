"""The labels that remain once verdicts and review decisions are acted on."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real
from pathlib import Path

import numpy as np
import pandas as pd

from labelsift.audit.records import NO_LABEL
from labelsift.data import ImageStore
from labelsift.data.wording import count, some
from labelsift.errors import LabelsiftError
from labelsift.models.embedding import file_digests
from labelsift.progress import say
from labelsift.runs.answers import decided, without_withdrawn
from labelsift.runs.decisions import Decisions
from labelsift.runs.folder import DECISIONS, RunFolder
from labelsift.runs.results import UNLABELED, Results


@dataclass(frozen=True)
class Cleaning:
    """The options of `export`."""

    mislabeled: str
    min_confidence: float
    only_reviewed: bool
    drop_copies: bool
    with_test: bool
    attribute: str | None
    moved_to: Path | None

    def __post_init__(self) -> None:
        if self.mislabeled not in ("relabel", "drop"):
            raise LabelsiftError(
                f"--mislabeled cannot be {self.mislabeled!r}. Use relabel or drop."
            )
        if not (isinstance(self.min_confidence, Real) and 0 <= self.min_confidence <= 1):
            raise LabelsiftError(
                f"--min-confidence cannot be {self.min_confidence!r}. Give 0 to 1, as in 0.9."
            )


@dataclass(frozen=True)
class Cleaned:
    """One split, without the files that have changed since the fit."""

    split: str
    store: ImageStore | None  # None if the images are not where they were
    samples: pd.DataFrame  # with "decided", and as if undone decisions had never been made
    labels: pd.DataFrame  # by path, a column for each attribute; "" where there is no label


def clean(run: RunFolder, results: Results, options: Cleaning, needs_images: bool) -> list[Cleaned]:
    """Return the training split, and the test split if it is asked for."""
    classes = results.record.classes
    if options.attribute is not None and options.attribute not in list(classes):
        raise LabelsiftError(
            f"The run has no attribute {options.attribute!r}. Use one of {some(classes)}."
        )
    if options.with_test:
        run.require_format_2("verdicts on its test split")
        if results.test_samples.empty:
            raise LabelsiftError("The run has no test split. Fit with --test, or drop --with-test.")
    store = None
    try:
        store = run.images(results, options.moved_to)
    except LabelsiftError as error:
        if needs_images:
            raise
        say(f"Whether images have changed since the fit is not checked. {error}")
    splits = [("train", results.samples, store)]
    if options.with_test:
        test_store = store and run.test_store(results.record, options.moved_to)
        splits.append(("test", results.test_samples.assign(trusted=False), test_store))
    return [_split(run, results, options, *split) for split in splits]


def _split(
    run: RunFolder,
    results: Results,
    options: Cleaning,
    split: str,
    samples: pd.DataFrame,
    store: ImageStore | None,
) -> Cleaned:
    log, columns, parts = Decisions(run.path / DECISIONS).log(), {}, []
    stale = _stale(samples, store) if store else []
    for name, classes in results.record.classes.items():
        if options.attribute not in (None, name):
            continue
        own = samples[samples["attribute"] == name]
        true = decided(log, name, classes, own, split).true
        fresh = ~own["path"].isin(stale).to_numpy()
        own, true = without_withdrawn(own, classes, true)[fresh].set_index("path"), true[fresh]
        labels = _by_verdict(own, options.mislabeled == "relabel", options.min_confidence)
        rows, guessed = true != NO_LABEL, ~own["trusted"].to_numpy()
        if options.only_reviewed:
            labels[guessed] = own["label"][guessed]
        labels[rows] = np.array([*classes, None], object)[true[rows]]
        columns[name] = pd.Series(labels, own.index, dtype=object)
        parts.append(own.assign(decided=rows))
        dropped = pd.isna(labels)
        changed = (~dropped & (labels != own["label"].to_numpy())).sum()
        kept, where = len(labels) - changed - dropped.sum(), " (test split)" * (split == "test")
        say(f"'{name}'{where}: {kept:,} kept, {changed:,} relabelled, {dropped.sum():,} dropped.")
        for line in _caveats(own[guessed & ~rows], labels[guessed & ~rows], split):
            say(f"  {line}")
    table, samples = pd.DataFrame(columns).sort_index(), pd.concat(parts)
    dropped_images = table.isna().any(axis="columns") & (table.fillna("") == "").all(axis="columns")
    table = table[~dropped_images].fillna("")
    if options.drop_copies:
        table = table.drop(_spare_copies(results.duplicates, samples, table.index, split))
    return Cleaned(split, store, samples, table)


def _stale(samples: pd.DataFrame, store: ImageStore) -> list[str]:
    """Name the files that are no longer those which were judged."""
    files = samples.drop_duplicates("path").sort_values("path")
    now = file_digests(store, files["path"].tolist(), {}).astype(str)
    differs = now != files["digest"].to_numpy()
    for words, rows in (("changed", differs & (now != "")), ("missing or unreadable", now == "")):
        if paths := files["path"][rows].tolist():
            say(
                f"Left out: {count(len(paths), 'image')} {words} since the fit: {some(paths, 3)}. "
                "Fit again to bring the run up to date."
            )
    return files["path"][differs].tolist()


def _spare_copies(
    duplicates: pd.DataFrame, samples: pd.DataFrame, kept: pd.Index, split: str
) -> list[str]:
    """Return all but the surest file of each picture; in training, all that the test split has."""
    own = duplicates[(duplicates["split"] == split) & duplicates["path"].isin(kept)]
    settled = 2 * (samples["decided"] | samples["trusted"]) + (samples["label"] != "")
    sureness = (settled + samples["p_clean"]).groupby(level=0).sum()
    own = own.iloc[np.argsort(-sureness[own["path"]].to_numpy(), kind="stable")]
    tested = duplicates["picture"][duplicates["split"] == "test"]
    leaked = own["picture"].isin(tested) & (split == "train")
    spare = own["path"][leaked | own["picture"].duplicated()].tolist()
    among = f", {leaked.sum():,} of them of test images" if leaked.any() else ""
    say(f"  Copies dropped: {len(spare):,}{among}.")
    return spare


def _caveats(samples: pd.DataFrame, labels: np.ndarray, split: str) -> Iterator[str]:
    """Say what may be wrong with the new `labels` of rows that no person has settled."""
    changed = labels != samples["label"].to_numpy()
    if changed.any():
        # Dropping is wrong for a clean image, and relabelling for an outsider too.
        wrong = np.where(pd.isna(labels), samples["p_clean"], 1 - samples["p_mislabeled"])
        yield (
            f"Of {count(int(changed.sum()), 'unreviewed change')}, about "
            f"{wrong[changed].sum():,.0f} expected to be wrong. "
            "--only-reviewed leaves them all out."
        )
        if split == "test":
            yield "Test labels that a model has corrected flatter that model."
    if unjudged := int((~samples["judged"]).sum()):
        yield f"Kept unjudged: {count(unjudged, 'image')}."


def _by_verdict(samples: pd.DataFrame, relabel: bool, min_confidence: float) -> np.ndarray:
    """Return the new labels, None where dropped. A trusted label is always used."""
    verdict, trusted = samples["verdict"], samples["trusted"]
    labels = samples["label"].to_numpy(object, copy=True)
    moved = (verdict == "mislabeled") & (samples["p_mislabeled"] >= min_confidence)
    outside = (verdict == "out_of_set") & (samples["p_out_of_set"] >= min_confidence)
    told = (verdict == UNLABELED) & trusted
    renamed = (moved & (trusted | relabel)) | told
    labels[renamed] = samples["suggested_label"][renamed]
    labels[(moved & ~renamed) | outside | (told & (samples["p_out_of_set"] > 0.5))] = None
    return labels

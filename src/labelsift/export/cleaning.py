"""The one cleaned table that every format of `export` is written from."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from labelsift.audit.records import VERDICTS
from labelsift.data import ImageStore
from labelsift.data.wording import count, some
from labelsift.errors import LabelsiftError
from labelsift.export import copies, labels
from labelsift.export.freshness import refuse_edited_labels, stale_images
from labelsift.export.options import ExportOptions
from labelsift.export.splitting import PARTS, assign_parts
from labelsift.progress import say
from labelsift.runs.folder import RunFolder
from labelsift.runs.results import Results
from labelsift.runs.reviewed import ReviewedRun
from labelsift.runs.splits import all_samples, picture_numbers

PART_OF_SPLIT = dict(zip(("train", "validation", "test"), PARTS, strict=True))


@dataclass(frozen=True)
class Cleaned:
    """`samples` are reviewed rows of the exported splits and attributes, with these columns too:

    split      where the run has the image: "train", "validation" or "test"
    part       where the export puts it: one of PARTS
    new_label  "" for no label, and None if the image is left out for this attribute
    reason     why the label is changed or left out; else ""
    p_wrong    the probability that a change by the model is a mistake
    stale      whether the file has changed or gone since the fit
    """

    reviewed: ReviewedRun
    results: Results
    classes: dict[str, list[str]]  # by exported attribute
    stores: dict[str, ImageStore]  # by split; empty if the images are not where they were
    samples: pd.DataFrame


def clean(run: RunFolder, options: ExportOptions) -> Cleaned:
    reviewed, log = ReviewedRun(run), run.decisions().log()
    results = reviewed.results(log)
    classes = _chosen_classes(run, results, options)
    reviewed.edits.refuse_undone()
    refuse_edited_labels(run, results.record, options.moved_to)
    stores = _stores(run, results, options)

    samples = all_samples(results)
    samples = samples.assign(picture=picture_numbers(samples, results.duplicates), stale=False)
    samples = samples.assign(part=samples["split"].map(PART_OF_SPLIT), leak=copies.leaks(samples))
    samples = samples[(samples["split"] == "train") | options.with_test]
    samples = pd.concat(
        labels.by_people(samples[samples["attribute"] == attribute], names)
        for attribute, names in classes.items()
    )
    for split in samples["split"].unique() if stores else ():
        in_split = samples["split"] == split
        reasons = samples["path"].map(stale_images(samples[in_split], stores[split], log))
        samples["stale"] |= in_split & reasons.notna()
        samples = labels.leaving_out(samples, samples["stale"], reasons)
    if not options.keep_leaks:
        samples = labels.leaving_out(samples, samples["leak"], copies.LEAK)
    if options.shares is not None:
        seed = results.record.settings.get("seed", 0) if options.seed is None else options.seed
        samples = _divided(samples, options, seed)
    if not options.only_reviewed:
        samples = labels.by_verdicts(samples, options)
    if options.drop_copies:
        samples = labels.leaving_out(samples, copies.spare_copies(samples), copies.SPARE_COPY)
    return Cleaned(reviewed, results, classes, stores, samples.sort_values("path", kind="stable"))


def announce(cleaned: Cleaned) -> None:
    """Say what has become of each attribute's labels, and how many changes may be mistakes."""
    for part in PARTS:
        in_part = cleaned.samples[cleaned.samples["part"] == part]
        for attribute in cleaned.classes if len(in_part) else ():
            samples = in_part[in_part["attribute"] == attribute]
            dropped = samples["new_label"].isna()
            changed = ~dropped & (samples["new_label"] != samples["fitted_label"])
            where = {"train": "", "val": " (validation split)", "test": " (test split)"}[part]
            say(
                f"'{attribute}'{where}: {(~dropped & ~changed).sum():,} kept, "
                f"{changed.sum():,} relabelled, {dropped.sum():,} dropped."
            )
            for line in _caveats(samples, part):
                say(f"  {line}")


def _chosen_classes(
    run: RunFolder, results: Results, options: ExportOptions
) -> dict[str, list[str]]:
    classes = results.record.classes
    if options.attribute is not None and options.attribute not in list(classes):
        raise LabelsiftError(
            f"The run has no attribute {options.attribute!r}. Use one of {some(classes)}."
        )
    if options.with_test:
        run.require("test_samples", "verdicts on its test split")
        if results.test_samples.empty and results.validation_samples.empty:
            raise LabelsiftError("The run has no test split. Fit with --test, or drop --with-test.")
    return {name: names for name, names in classes.items() if options.attribute in (None, name)}


def _stores(run: RunFolder, results: Results, options: ExportOptions) -> dict[str, ImageStore]:
    try:
        return run.stores(results, options.moved_to)
    except LabelsiftError as error:
        if options.format != "csv":
            raise
        say(f"Could not check whether images have changed since the fit. {error}")
        return {}


def _divided(samples: pd.DataFrame, options: ExportOptions, seed: int) -> pd.DataFrame:
    """Give the training images new parts. Where copies are to go, one of each counts."""
    assert options.shares is not None
    if options.drop_copies:
        samples = labels.leaving_out(samples, copies.spare_copies(samples), copies.SPARE_COPY)
    if not (exported := labels.is_exported(samples)).any():
        return samples
    parts = assign_parts(samples[exported], options.shares, seed)
    for part, share in zip(PARTS, options.shares, strict=True):
        if share and not (parts == part).any():
            say(f"The split '{part}' is empty: there are too few images or groups to divide.")
    return samples.assign(part=samples["path"].map(parts).fillna("train"))


def _caveats(samples: pd.DataFrame, part: str) -> Iterator[str]:
    kept = samples[samples["new_label"].notna() & ~samples["trusted"]]
    if changes := int(samples["p_wrong"].count()):
        yield (
            f"Of {count(changes, 'unreviewed change')}, about {samples['p_wrong'].sum():,.0f} "
            "expected to be wrong. --only-reviewed makes none of them."
        )
    if part != "train" and (flags := int(kept["verdict"].isin(VERDICTS[1:]).sum())):
        yield (
            f"Kept as given: {count(flags, 'flagged image')}. Only people change held-out labels, "
            "since the model's corrections would flatter it. Decide them in review."
        )
    if leaks := int((samples["reason"] == copies.LEAK).sum()):
        yield (
            f"Left out of training: {count(leaks, 'image')} that a held-out split has too. "
            "--keep-leaks keeps them."
        )
    if spare := int((samples["reason"] == copies.SPARE_COPY).sum()):
        yield f"Copies dropped: {spare:,}."
    if moved := int(samples["superseded"].sum()):
        yield f"Relabelled by you after review, so the new label counts: {count(moved, 'image')}."
    if unjudged := int((~kept["judged"]).sum()):
        yield f"Kept unjudged: {count(unjudged, 'image')}."

"""What has changed since the run that a new fit replaces."""

from dataclasses import replace

import pandas as pd

from labelsift.audit.records import VERDICTS
from labelsift.data.wording import count, some
from labelsift.runs.fits import with_history
from labelsift.runs.folder import RunFolder
from labelsift.runs.record import Record
from labelsift.runs.results import Results


def compared_with(results: Results, run: RunFolder) -> tuple[Results, list[str]]:
    """Mark the `new` samples, extend the history of `run`, and return notes on what has changed.

    A file that was only moved or renamed is not new. If no image is, the earlier marks stay.
    """
    samples, earlier = results.samples, run.results_if_whole()
    if earlier and earlier.record.provisional:
        earlier = None
    results = with_history(results, earlier)
    if earlier is None:
        return replace(results, samples=samples.assign(new=False)), []
    before = earlier.samples
    added = ~samples["digest"].isin(before["digest"])
    marked = added if added.any() else samples["digest"].isin(before["digest"][before["new"]])
    results = replace(results, samples=samples.assign(new=marked))

    gone = before["path"][~before["digest"].isin(samples["digest"])]
    pairs = _pairs(earlier, results)
    relabelled = pairs["label_before"] != pairs["label"]
    numbers = {
        "added": samples["path"][added].nunique(),
        "removed": gone.nunique(),
        "relabelled": pairs["digest"][relabelled].nunique(),
    }
    changes = [f"{count(number, 'image')} {what}" for what, number in numbers.items() if number]
    changes += _changed_classes(earlier.record, results.record)
    if not changes:
        return results, _changed_results(earlier, results)
    notes = [f"Since the last fit: {'; '.join(changes)}."]
    if added.any():
        flagged = samples["path"][added & samples["verdict"].isin(VERDICTS[1:])].nunique()
        notes.append(f"Flagged among the added images: {flagged:,}.")
    was_flagged, is_flagged = (
        pairs[column][~relabelled].isin(VERDICTS[1:]) for column in ("verdict_before", "verdict")
    )
    notes.append(
        f"Verdicts on unchanged labels: {(is_flagged & ~was_flagged).sum():,} newly flagged, "
        f"{(was_flagged & ~is_flagged).sum():,} no longer flagged."
    )
    return results, notes + _changed_results(earlier, results)


def _changed_results(earlier: Results, results: Results) -> list[str]:
    before, now = results.record.history[-2:]
    numbers = {
        "images with a decision or a trusted label": (before.trusted, now.trusted),
        "open flags": (before.flagged, now.flagged),
    }
    changes = [f"{name} {a:,} to {b:,}" for name, (a, b) in numbers.items() if a != b]
    if before.basis == now.basis and before.accuracy != now.accuracy:
        name = "test accuracy" if now.basis == "test" else "accuracy on given labels"
        changes.append(f"{name} {before.accuracy:.1%} to {now.accuracy:.1%}")
    notes = [f"From the last fit to this one: {'; '.join(changes)}."] if changes else []
    moves = pd.concat([_test_hits(earlier), _test_hits(results)], axis="columns", join="inner")
    was_right, is_right = moves.to_numpy(bool).T
    if (was_right != is_right).any():
        notes.append(
            f"Of the {count(len(moves), 'test image')} in both fits, "
            f"{(is_right & ~was_right).sum():,} went from wrong to right, and "
            f"{(was_right & ~is_right).sum():,} from right to wrong."
        )
    return notes


def _test_hits(results: Results) -> pd.Series:
    """Return, by digest, whether all labels of a test image are predicted."""
    test = results.test_samples[results.test_samples["label"] != ""]
    return (test["label"] == test["prediction"]).groupby(test["digest"]).all()


def _pairs(earlier: Results, results: Results) -> pd.DataFrame:
    """Return the label and verdict, before and now, of the files and attributes that both have."""
    tables = []
    for samples, other in ((earlier.samples, results), (results.samples, earlier)):
        shared = samples["attribute"].isin(other.record.classes)
        rows = samples[shared & samples["digest"].isin(other.samples["digest"])]
        rows = rows[["attribute", "digest", "label", "verdict"]].sort_values(["label", "verdict"])
        # Equal files may have different labels.
        tables.append(rows.assign(copy=rows.groupby(["attribute", "digest"]).cumcount()))
    keys, suffixes = ["attribute", "digest", "copy"], ("_before", "")
    label = results.record.target.implied  # where a row is omitted
    omitted = {"label_before": label, "label": label, "verdict_before": "clean", "verdict": "clean"}
    pairs = tables[0].merge(tables[1], "outer", keys, suffixes=suffixes)
    pairs = pairs[(pairs["copy"] == 0) | pairs.notna().all(axis="columns")]
    return pairs.assign(**{c: pairs[c].mask(pairs[c].isna(), omitted[c]) for c in omitted})


def _changed_classes(earlier: Record, record: Record) -> list[str]:
    sets = {record.target.words.attributes: (set(earlier.classes), set(record.classes))}
    for name in filter(earlier.classes.__contains__, record.classes):
        sets[f"classes of '{name}'"] = set(earlier.classes[name]), set(record.classes[name])
    return [
        f"{subject} {what}: {some(sorted(names))}"
        for subject, (before, now) in sets.items()
        for what, names in (("added", now - before), ("removed", before - now))
        if names
    ]

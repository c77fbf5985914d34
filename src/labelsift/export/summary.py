"""What an export says about the labels that it has changed, and about those that it has kept."""

from collections.abc import Iterator

import pandas as pd

from labelsift.audit.interval import is_wide
from labelsift.audit.records import VERDICTS
from labelsift.data.tag_format import YES
from labelsift.data.wording import command, count
from labelsift.export import copies
from labelsift.export.cleaning import Cleaned
from labelsift.export.splitting import PARTS
from labelsift.export.tag_sets import IMAGE
from labelsift.progress import say
from labelsift.runs.results import UNLABELED

WHERE = {"train": "", "val": " (validation split)", "test": " (test split)"}


def announce(cleaned: Cleaned) -> None:
    """Say what has become of each attribute's labels, or of all tags together."""
    has_tags, all_rows = cleaned.tags is not None, cleaned.samples
    subjects = {f"'{attribute}'": [attribute] for attribute in cleaned.classes}
    for subject, attributes in ({"Tags": list(cleaned.classes)} if has_tags else subjects).items():
        rows = all_rows[all_rows["attribute"].isin(attributes)]
        for part in PARTS:
            if not len(samples := rows[rows["part"] == part]):
                continue
            say(f"{subject}{WHERE[part]}: {(_tag_counts if has_tags else _counts)(samples)}.")
            lines = list(_caveats(samples, part, "tag" if has_tags else "image"))
            if part == "train":
                lines += _remaining_noise(cleaned, attributes, rows[rows["split"] == "train"])
            for line in lines:
                say(f"  {line}")


def _is_changed(samples: pd.DataFrame) -> pd.Series:
    return samples["new_label"].notna() & (samples["new_label"] != samples["fitted_label"])


def _counts(samples: pd.DataFrame) -> str:
    dropped, changed = samples["new_label"].isna().sum(), _is_changed(samples).sum()
    return f"{len(samples) - dropped - changed:,} kept, {changed:,} relabelled, {dropped:,} dropped"


def _tag_counts(samples: pd.DataFrame) -> str:
    changed = samples[_is_changed(samples)]
    added, removed = ((changed[name] == YES).sum() for name in ("new_label", "fitted_label"))
    dropped = _images(samples, samples["new_label"].isna())
    return f"{added:,} added, {removed:,} removed; {count(dropped, 'image')} dropped"


def _images(samples: pd.DataFrame, rows: pd.Series) -> int:
    return len(samples[rows].drop_duplicates(IMAGE))


def _caveats(samples: pd.DataFrame, part: str, noun: str) -> Iterator[str]:
    kept = samples[samples["new_label"].notna() & ~samples["trusted"]]
    if changes := int(samples["p_wrong"].count()):
        yield (
            f"Of {count(changes, 'unreviewed change')}, about {samples['p_wrong'].sum():,.0f} "
            "expected to be wrong. --only-reviewed makes none of them."
        )
    if part != "train" and (flags := int(kept["verdict"].isin(VERDICTS[1:]).sum())):
        yield (
            f"Kept as given: {count(flags, f'flagged {noun}')}. Only people change held-out "
            "labels, since the model's corrections would flatter it. Decide them in review."
        )
    if leaks := _images(samples, samples["reason"] == copies.LEAK):
        yield (
            f"Left out of training: {count(leaks, 'image')} that a held-out split has too. "
            "--keep-leaks keeps them."
        )
    if spare := _images(samples, samples["reason"] == copies.SPARE_COPY):
        yield f"Copies dropped: {spare:,}."
    if moved := _images(samples, samples["superseded"]):
        yield f"Relabelled by you after review, so the new label counts: {count(moved, 'image')}."
    if unjudged := int((~kept["judged"] & ((kept["label"] == YES) | (noun != "tag"))).sum()):
        yield f"Kept unjudged: {count(unjudged, noun)}."


def _remaining_noise(
    cleaned: Cleaned, attributes: list[str], samples: pd.DataFrame
) -> Iterator[str]:
    """The noise interval, less the flagged labels that are changed or left out."""
    record, ends, any_wide = cleaned.results.record, [0.0, 0.0], False
    is_flagged = samples["verdict"].isin(VERDICTS[1:])
    is_mended = is_flagged & (samples["new_label"] != samples["label"])
    # The images of a class that was dropped since the fit are no part of the interval.
    mended = samples["attribute"][is_mended & (samples["reason"] != "class dropped")].value_counts()
    dropped = samples["attribute"][samples["reason"] == "class dropped"].value_counts()
    for attribute in attributes:
        if (interval := cleaned.reviewed.noise_interval(attribute)) is None:
            return
        counts, any_wide = record.figures[attribute].counts, any_wide or is_wide(interval)
        labels = sum(counts.values()) - counts.get(UNLABELED, 0) - dropped.get(attribute, 0)
        for end, share in enumerate(interval):
            ends[end] += max(share * labels - mended.get(attribute, 0), 0)
    noun = "Wrong labels" if cleaned.tags is None else "Missing or wrong tags"
    yield f"{noun} that may remain: {ends[0]:,.0f} to {ends[1]:,.0f}."
    if any_wide:
        yield (
            "The labels alone cannot tell hard images from wrong labels here, so this export is "
            "not known to be clean. Review settles it: "
            + command("review", cleaned.reviewed.run.path)
        )
    if cleaned.tags is None and not record.figures[attributes[0]].junk_checked:
        yield (
            "Junk that is tied to one label, such as drawings of the class, was not ruled out: the "
            "class names were not read, or were of no use."
        )

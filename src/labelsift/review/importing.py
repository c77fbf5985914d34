"""Answers from a label table or a labelling tool, stored as review decisions."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from labelsift.data import Dataset, ImageStore, read_trusted
from labelsift.data.wording import count
from labelsift.errors import LabelsiftError
from labelsift.progress import showing
from labelsift.runs.decisions import Decision, Decisions
from labelsift.runs.folder import DECISIONS, RunFolder


def import_answers(path: Path, file: Path, label_columns: Sequence[str]) -> str:
    """Store one step for each attribute, which the review page can undo, and say what was done."""
    run = RunFolder(path)
    results = run.results()
    record, test = results.record, results.test_samples.assign(split="test")
    if record.test_images != record.images:  # then a path may be in both splits
        test["name"] = "test/" + test["path"].astype(str)
    samples = pd.concat([results.samples.assign(split="train"), test], ignore_index=True)
    samples["name"] = samples.get("name", samples["path"]).fillna(samples["path"])
    classes: dict[str, list[str | None]] = {name: [*own] for name, own in record.classes.items()}
    like = Dataset(ImageStore(run.path / record.images), sorted(set(samples["name"])), classes)
    with showing():
        answers = read_trusted(
            file,
            like,
            unlabeled=record.settings.get("unlabeled", ()),
            label_columns=label_columns,
            option="--label-column",
        )
    if not any(answers.values()):
        raise LabelsiftError(f"{file} holds no answer on an image of this run. Nothing is stored.")
    lines = []
    for attribute, true in answers.items():
        own = samples[(samples["attribute"] == attribute) & samples["name"].isin(true)]
        step = [
            Decision(attribute, row.digest, row.path, true[row.name], row.split, row.label)  # type: ignore[arg-type,index]
            for row in own[["digest", "path", "name", "split", "label"]].itertuples(index=False)
        ]
        if step:
            Decisions(run.path / DECISIONS).add(step)
        kept = sum(decision.true_class == decision.label for decision in step)
        outside = sum(decision.true_class is None for decision in step)
        lines.append(
            f"Stored {count(len(step), 'decision')} on '{attribute}': {kept:,} kept, "
            f"{len(step) - kept - outside:,} relabelled, {outside:,} out of set."
        )
    return "\n".join(lines)

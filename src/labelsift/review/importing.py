"""The classes in a label table or a labelling tool's export, stored as review decisions."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from labelsift.data import Dataset, ImageStore, read_trusted
from labelsift.data.wording import count
from labelsift.errors import LabelsiftError
from labelsift.progress import showing
from labelsift.runs.anchors import anchored
from labelsift.runs.class_edits import current_name, with_former_names
from labelsift.runs.decisions import Decision
from labelsift.runs.folder import RunFolder, image_names
from labelsift.runs.reviewed import ReviewedRun
from labelsift.runs.splits import all_samples


def import_decisions(path: Path, file: Path, label_columns: Sequence[str]) -> str:
    """Store one step for each attribute, which the review page can undo, and say what was done."""
    run = RunFolder(path)
    reviewed = ReviewedRun(run)
    results, edits = reviewed.results(), reviewed.edits.fitted + reviewed.edits.pending
    record, samples = results.record, all_samples(results)
    samples["name"] = image_names(record, samples)
    # The file may be older than a class edit.
    spellings = with_former_names(record.classes, edits)
    like = Dataset(ImageStore(run.path / record.images), sorted(set(samples["name"])), spellings)
    with showing():
        imported = read_trusted(
            file,
            like,
            unlabeled=record.settings.get("unlabeled", ()),
            label_columns=label_columns,
            option="--label-column",
        )
    if not any(imported.values()):
        raise LabelsiftError(f"{file} gives no class to an image of this run. Nothing is stored.")
    stores: dict[str, ImageStore] = {}
    with suppress(LabelsiftError):  # the images need not be at hand
        stores = run.stores(results)
    lines = []
    for attribute, true_classes in imported.items():
        rows = samples[(samples["attribute"] == attribute) & samples["name"].isin(true_classes)]
        current = {
            name: current_name(edits, attribute, name, record.classes[attribute])
            for name in set(true_classes.values())
        }
        files = rows[["digest", "path", "name", "split", "label"]].to_numpy()
        step = [
            Decision(attribute, digest, image_path, current[true_classes[name]], split, label)
            for digest, image_path, name, split, label in files
        ]
        if step:
            run.decisions().add(anchored(step, samples, stores))
        kept = sum(decision.true_class == decision.label for decision in step)
        outside = sum(decision.true_class is None for decision in step)
        lines.append(
            f"Stored {count(len(step), 'decision')} on '{attribute}': {kept:,} kept, "
            f"{len(step) - kept - outside:,} relabelled, {outside:,} out of set."
        )
    return "\n".join(lines)

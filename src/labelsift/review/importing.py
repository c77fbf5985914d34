"""The classes in a label table or a labelling tool's export, stored as review decisions."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from labelsift.data import Dataset, ImageStore, read_trusted
from labelsift.data.tag_format import NO
from labelsift.data.wording import count
from labelsift.errors import LabelsiftError
from labelsift.progress import showing
from labelsift.runs.anchors import anchored
from labelsift.runs.class_edits import current_name, with_former_names
from labelsift.runs.decisions import Decision
from labelsift.runs.folder import RunFolder, image_names
from labelsift.runs.reviewed import ReviewedRun
from labelsift.runs.splits import all_samples


def import_decisions(
    path: Path, file: Path, label_columns: Sequence[str], annotator_columns: Sequence[str] = ()
) -> str:
    """Store one step for each attribute, or one for all tags, and say what was done."""
    run = RunFolder(path)
    reviewed = ReviewedRun(run)
    results, edits = reviewed.results(), reviewed.edits.fitted + reviewed.edits.pending
    record, samples = results.record, all_samples(results)
    samples["name"] = image_names(record, samples)
    # The file may be older than a class edit.
    spellings = with_former_names(record.classes, edits)
    names = sorted(set(samples["name"]))
    like = Dataset(ImageStore(run.path / record.images), names, spellings, tags=record.tag_format)
    with showing():
        imported = read_trusted(
            file,
            like,
            annotator_columns=annotator_columns or record.settings.get("annotator_columns", ()),
            unlabeled=record.settings.get("unlabeled", ()),
            label_columns=label_columns,
            option="--label-column",
        )
    if not any(imported.values()):
        raise LabelsiftError(f"{file} gives no class to an image of this run. Nothing is stored.")
    stores: dict[str, ImageStore] = {}
    with suppress(LabelsiftError):  # the images need not be at hand
        stores = run.stores(results)
    listed = samples[samples["name"].isin(set().union(*imported.values()))]
    files = listed[["digest", "path", "name", "split"]].drop_duplicates().to_numpy()
    labels = listed.set_index(["attribute", "split", "path"])["label"].to_dict()
    steps: dict[str, list[Decision]] = defaultdict(list)
    for attribute, true_classes in imported.items():
        current = {
            name: current_name(edits, attribute, name, record.classes[attribute])
            for name in set(true_classes.values())
        }
        step = steps["the tags" if like.tags else f"'{attribute}'"]
        for digest, image_path, name, split in files:
            if name in true_classes:
                label = labels.get((attribute, split, image_path), NO)  # a tag's row may be omitted
                true_class = current[true_classes[name]]
                step.append(Decision(attribute, digest, image_path, true_class, split, label))
    for step in filter(None, steps.values()):
        run.decisions().add(anchored(step, samples, stores))
    return "\n".join(_described(subject, step) for subject, step in steps.items())


def _described(subject: str, step: list[Decision]) -> str:
    kept = sum(decision.true_class == decision.label for decision in step)
    outside = sum(decision.true_class is None for decision in step)
    return (
        f"Stored {count(len(step), 'decision')} on {subject}: {kept:,} kept, "
        f"{len(step) - kept - outside:,} relabelled, {outside:,} out of set."
    )

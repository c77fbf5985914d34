"""From labels as written to a Dataset: one row for each image, one spelling for each class."""

from collections.abc import Collection

from labelsift.data.classes import folded, placeholders, refuse_identifiers, respell, tag_sets
from labelsift.data.dataset import Dataset
from labelsift.data.store import ImageStore
from labelsift.data.tables.labels import Rows, merge_repeats
from labelsift.data.tables.table import TAGS_AS_ATTRIBUTES
from labelsift.data.wording import count, some


def training_set(store: ImageStore, rows: Rows, unlabeled: Collection[str]) -> Dataset:
    dataset = _assemble(store, rows, unlabeled, {})
    for attribute, texts in dataset.labels.items():
        refuse_identifiers(attribute, texts)
        if doubtful := placeholders(texts):
            dataset.notes.append(
                f"Read as classes of '{attribute}': {some(doubtful)}. "
                "If one means no label, give it with --unlabeled."
            )
        if mixed := tag_sets(texts):
            dataset.notes.append(
                f"'{attribute}' seems to hold sets of tags, and each set is read as a class of its "
                f"own: {some(mixed, 3)}. {TAGS_AS_ATTRIBUTES}"
            )
        if blank := texts.count(None):
            dataset.notes.append(f"Unlabelled for '{attribute}': {count(blank, 'image')}.")
    written = {folded(text) for texts in rows.labels.values() for text in set(texts)}
    if unused := [value for value in unlabeled if folded(value) not in written]:
        dataset.notes.append(f"No image has the label {some(unused)}, given with --unlabeled.")
    return dataset


def held_out_set(
    store: ImageStore,
    rows: Rows,
    unlabeled: Collection[str],
    like: Dataset,
    any_class: bool = False,
) -> Dataset | None:
    """Return a test set with the attributes and spellings of `like`, if they share a class."""
    found = rows.labels
    if len(found) == len(like.labels) == 1:
        found = dict(zip(like.labels, found.values(), strict=True))
    labels = {name: found.get(name) or [""] * len(rows.paths) for name in like.labels}
    aligned = Rows(rows.paths, labels, rows.groups, rows.skipped, rows.notes)
    dataset = _assemble(store, aligned, unlabeled, like.labels)
    shared = False
    for attribute, texts in dataset.labels.items():
        known, seen = set(like.labels[attribute]), set(filter(None, texts))
        shared = shared or bool(seen & known)
        if new := sorted(seen - known):
            dataset.notes.append(f"Classes of '{attribute}' only in the test set: {some(new)}.")
    return dataset if shared or any_class else None


def _assemble(
    store: ImageStore, rows: Rows, unlabeled: Collection[str], known: dict[str, list[str | None]]
) -> Dataset:
    paths, notes = sorted(dict.fromkeys(rows.paths)), list(rows.notes)
    labels: dict[str, list[str | None]] = {}
    disputed: dict[str, str] = {}
    for attribute, written in rows.labels.items():
        texts, remarks = respell(written, unlabeled, known.get(attribute, ()))
        notes += remarks
        merged, conflicts = merge_repeats(rows.paths, texts)
        for path, claims in conflicts.items():
            del merged[path]
            disputed[path] = f"conflicting labels in the table: {some(sorted(claims))}"
        labels[attribute] = [merged.get(path) for path in paths]
    groups: list[str | None] | None = None
    if rows.groups is not None:
        merged, conflicts = merge_repeats(rows.paths, rows.groups)
        merged |= {path: min(claims) for path, claims in conflicts.items()}
        groups = [merged.get(path) for path in paths]
        if conflicts:
            notes.append(f"In several groups, and kept in the first: {some(sorted(conflicts))}.")
    if disputed:
        number, examples = count(len(disputed), "image"), some(sorted(disputed))
        notes.append(f"Left out: {number} with conflicting labels: {examples}.")
    dataset = Dataset(store, paths, labels, groups, sorted(set(rows.skipped)), notes)
    return dataset.without(disputed) if disputed else dataset

"""Renaming, merging and dropping classes. Each edit is one step in the log of decisions."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from labelsift.audit.records import NO_LABEL
from labelsift.data.classes import folded
from labelsift.data.trusted import OUT_OF_SET
from labelsift.data.wording import some
from labelsift.errors import LabelsiftError
from labelsift.runs.decisions import CLASS_EDIT, Decision
from labelsift.runs.folder import RunFolder


@dataclass(frozen=True)
class ClassMap:
    """Where the classes of one attribute go under some edits."""

    classes: list[str]  # after the edits
    # By old class number, the new one. The last two entries are for "out of set" and NO_LABEL, so
    # that any array of classes can index it. A dropped class becomes "out of set": len(classes).
    numbers: np.ndarray

    @classmethod
    def of(cls, edits: Sequence[Decision], attribute: str, classes: list[str]) -> "ClassMap":
        names = [edited_name(edits, attribute, name) for name in classes]
        kept = classes if names == classes else sorted(set(filter(None, names)))
        number = {name: place for place, name in enumerate([*kept, None])}
        return cls(kept, np.array([*(number[name] for name in names), len(kept), NO_LABEL]))

    @property
    def keeps_numbers(self) -> bool:
        return np.array_equal(self.numbers[:-1], np.arange(len(self.numbers) - 1))


@dataclass(frozen=True)
class ClassEdits:
    """A run's class edits, each list oldest first."""

    fitted: list[Decision]  # the last fit applied them to its labels
    pending: list[Decision]  # made since, so they are laid over its results
    undone: list[Decision]  # fitted, and taken back since; only a new fit can restore the labels

    @classmethod
    def of(cls, run: RunFolder, log: Sequence[Decision]) -> "ClassEdits":
        fitted, current = run.fitted_class_edits(), class_edits_in(log)
        fitted_ids, current_ids = ({edit.digest for edit in edits} for edits in (fitted, current))
        pending = [edit for edit in current if edit.digest not in fitted_ids]
        return cls(fitted, pending, [edit for edit in fitted if edit.digest not in current_ids])

    def refuse_undone(self) -> None:
        if self.undone:
            raise LabelsiftError(
                f"This run was fitted with a class edit that has been undone since "
                f"({describe(self.undone[0])}). Run the same fit command again."
            )


def class_edits_in(log: Sequence[Decision]) -> list[Decision]:
    return [entry for entry in log if entry.split == CLASS_EDIT and not entry.cleared]


def edited_name(edits: Sequence[Decision], attribute: str, name: str | None) -> str | None:
    """Return what the class `name` is called after `edits`, or None if it is dropped."""
    for edit in edits:
        if (edit.attribute, edit.label) == (attribute, name):
            name = edit.true_class
    return name


def current_classes(run: RunFolder) -> dict[str, list[str]]:
    """Return the classes of each attribute, after the edits that were made since the fit."""
    pending = ClassEdits.of(run, run.decisions().log()).pending
    fitted = run.record().classes
    return {name: ClassMap.of(pending, name, classes).classes for name, classes in fitted.items()}


def with_former_names(
    classes: dict[str, list[str]], edits: Sequence[Decision]
) -> dict[str, list[str | None]]:
    """Return the names that a table from before or after the `edits` may have for the classes."""
    return {
        attribute: [*names, *(edit.label for edit in edits if edit.attribute == attribute)]
        for attribute, names in classes.items()
    }


def current_name(
    edits: Sequence[Decision], attribute: str, name: str | None, classes: list[str]
) -> str | None:
    """Return the class that such a name stands for, or None if it is dropped."""
    return name if name in classes else edited_name(edits, attribute, name)


def new_class_edit(
    classes: dict[str, list[str]], attribute: str | None, old: str, new: str
) -> Decision:
    """Check an edit against the current `classes`, and return it for the log."""
    if attribute is None:
        having = [name for name, names in classes.items() if old in names]
        if len(having) > 1:
            raise LabelsiftError(
                f"{some(having)} each have a class {old!r}. Choose one with --attribute."
            )
        attribute = (having or list(classes))[0]
    if attribute not in classes:
        raise LabelsiftError(f"The run has no attribute {attribute!r}. Use one of {some(classes)}.")
    if old not in classes[attribute]:
        raise LabelsiftError(
            f"'{attribute}' has no class {old!r}. Use one of {some(classes[attribute], 20)}."
        )
    if not isinstance(new, str) or not (new := new.strip()) or not new.isprintable() or new == old:
        raise LabelsiftError(
            f"A class cannot be renamed from {old!r} to {new!r}. Give another printable name, "
            f"or {OUT_OF_SET} to drop the class."
        )
    # Reading a data set takes spellings that differ only in case or spacing for one class.
    others = {folded(name): name for name in classes[attribute] if name != old}
    new = new if new in classes[attribute] else others.get(folded(new), new)
    target = None if new == OUT_OF_SET else new
    edit = Decision(attribute, uuid.uuid4().hex, "", target, CLASS_EDIT, old)
    if len(ClassMap.of([edit], attribute, classes[attribute]).classes) < 2:
        raise LabelsiftError(f"That would leave '{attribute}' one class, and it needs two or more.")
    return edit


def describe(edit: Decision) -> str:
    outcome = "is dropped" if edit.true_class is None else f"is now '{edit.true_class}'"
    return f"the class '{edit.label}' {outcome}"

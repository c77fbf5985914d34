"""Storing and undoing a class edit, for the command line and for Python."""

from labelsift.errors import LabelsiftError
from labelsift.runs.class_edits import ClassEdits, current_classes, describe, new_class_edit
from labelsift.runs.folder import RunFolder


def rename_class(run: RunFolder, old: str, new: str, attribute: str | None) -> str:
    """Store the edit, and return a sentence that says what it does."""
    if run.record().tags is not None:
        raise LabelsiftError(
            "This run has tags, which are no classes that could be edited. Rename or remove the "
            "tag in your table, and fit again."
        )
    ClassEdits.of(run, run.decisions().log()).refuse_undone()
    classes = current_classes(run)
    edit = new_class_edit(classes, attribute, old, new)
    run.decisions().add([edit])
    merged = ", merged with that class" * (edit.true_class in classes[edit.attribute])
    return f"In '{edit.attribute}', {describe(edit)}{merged}."


def undo_rename(run: RunFolder) -> str:
    if not (step := run.decisions().undo_class_edit()):
        raise LabelsiftError("The run has no class edit to undo.")
    (edit,) = step
    was_fitted = edit.digest in {fitted.digest for fitted in run.fitted_class_edits()}
    refit = " The last fit used it, so run the same fit command again." * was_fitted
    return f"Undone: {describe(edit)}.{refit}"

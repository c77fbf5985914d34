"""Zooniverse's export of classifications, in which each row is one volunteer's vote."""

import json

from labelsift.data.tables.table import Record, Table, records_table
from labelsift.errors import LabelsiftError


def is_export(table: Table) -> bool:
    return {"annotations", "subject_data"} <= set(table.header)


def unpacked(table: Table) -> Table:
    """Make a column of each field of the subjects, and of each task that is not a drawing."""
    columns = {title: table.texts(place) for place, title in enumerate(table.header)}
    several_workflows = len(set(columns.get("workflow_id", ()))) > 1
    records: list[Record] = []
    tasks: Record = {}
    for values in zip(*columns.values(), strict=True):
        row = dict(zip(columns, values, strict=True))
        try:
            subject = next(iter(json.loads(row["subject_data"]).values()))
            labels = _labels(json.loads(row["annotations"]))
            record = {key: value for key, value in subject.items() if key != "retired"}
        except (ValueError, LookupError, TypeError, AttributeError, StopIteration) as error:
            raise LabelsiftError(
                f"{table.name} looks like Zooniverse's export, but row {len(records) + 1} is not "
                f"whole ({error!r}). Export it again."
            ) from error
        if several_workflows:  # each has a task T0
            labels = {f"{row['workflow_id']} {task}": value for task, value in labels.items()}
        tasks |= labels
        records.append(record | labels | {"annotator": row.get("user_name") or row.get("user_id")})
    names = ["label"] if len(tasks) == 1 else list(tasks)
    for record in records if len(tasks) == 1 else ():
        record["label"] = record.pop(next(iter(tasks)), None)
    result = records_table(table.name, records, names)
    result.notes = table.notes
    return result


def _labels(annotations: list[Record]) -> Record:
    labels: Record = {}
    for annotation in annotations:
        value = annotation.get("value")
        parts = (
            [part for part in value if isinstance(part, dict)] if isinstance(value, list) else []
        )
        if any("task" in part for part in parts):  # a combo task holds other tasks
            labels |= _labels(parts)
        elif value and all("choice" in part or "label" in part for part in parts):
            labels[annotation["task"]] = value
    return labels

"""FiftyOne: reading labels.json and samples.json, and writing a data set of its own format."""

import json
from typing import Any

import pandas as pd

from labelsift.data import kinds
from labelsift.data.tables.names import field_name
from labelsift.data.tables.table import Record, Table, records_table
from labelsift.data.tag_format import TagFormat

FIELDS = "fiftyone.core.fields"
SUGGESTED = "_suggested"
VERSION = "1.0.0"  # of FiftyOne, whose later releases migrate what it wrote


def is_export(document: Record) -> bool:
    classification = document.keys() == {"classes", "labels"} and isinstance(
        document["labels"], dict
    )
    return classification or isinstance(document.get("samples"), list)


def table(name: str, document: Record) -> Table:
    records = [
        {"path": path, "label": _label(target, document["classes"])}
        for path, target in document.get("labels", {}).items()
    ]
    is_predicted = {"label": False} if records else {}
    for sample in document.get("samples", ()):
        record = {"path": sample.get("labelsift_path") or sample["filepath"]}
        if splits := [tag for tag in sample.get("tags") or () if kinds.is_plain_split(tag)]:
            record["split"] = splits[0]
        for key, value in sample.items():
            kind = value.get("_cls") if isinstance(value, dict) else None
            if kind in ("Classification", "Classifications") and not key.endswith(SUGGESTED):
                labels = value.get("classifications", [value])
                record[key] = [label.get("label") for label in labels]
                scored = any(label.get("confidence") is not None for label in labels)
                is_predicted[key] = is_predicted.get(key) or scored or "pred" in key.lower()
        records.append(record)
    by_people = [key for key, predicted in is_predicted.items() if not predicted]
    fields = ["ground_truth"] if "ground_truth" in is_predicted else by_people or list(is_predicted)
    return records_table(name, records, fields)


def _label(target: Any, classes: list[str] | None) -> Any:
    if isinstance(target, list):
        return [_label(item, classes) for item in target]
    target = target.get("label") if isinstance(target, dict) else target
    numbered = classes and isinstance(target, str) and target.isdecimal()
    return classes[int(target)] if classes and numbered and int(target) < len(classes) else target


def files(
    flags: pd.DataFrame, classes: dict[str, list[str]], tags: TagFormat | None = None
) -> dict[str, bytes]:
    """Return metadata.json and samples.json: each image's given label, and the suggestion.

    With `tags`, the keys of `classes` are the tags, and labels and suggestions are lists of them.
    """
    if tags is not None:
        classes = {tags.column: list(classes)}
    samples = []
    for name, rows in flags.groupby("name", sort=False):
        sample = {
            "filepath": rows["file"].iloc[0],
            "tags": sorted({*rows["verdict"], *rows["split"]}),
        }
        sample |= {"_media_type": "image", "labelsift_path": name}
        for row in rows.to_dict("records"):
            field = field_name(row["attribute"])
            sample[field] = _classification(row["label"])
            sample[field + SUGGESTED] = _classification(
                row["suggestion"], confidence=row["probability"]
            )
        samples.append(sample)
    label = {
        "ftype": f"{FIELDS}.EmbeddedDocumentField",
        "embedded_doc_type": f"fiftyone.core.labels.Classification{'s' if tags else ''}",
    }
    text = {"ftype": f"{FIELDS}.StringField"}
    choices = {field_name(name): [*names, "out_of_set"] for name, names in classes.items()}
    fields = [
        {"name": "id", "ftype": f"{FIELDS}.ObjectIdField", "db_field": "_id"},
        {"name": "tags", "ftype": f"{FIELDS}.ListField", "subfield": text["ftype"]},
        *({"name": name} | text for name in ("filepath", "_media_type", "labelsift_path")),
        *({"name": name + ending} | label for name in choices for ending in ("", SUGGESTED)),
    ]
    metadata = {
        "name": "labelsift",
        "version": VERSION,
        "media_type": "image",
        "sample_collection_name": "samples.labelsift",
        "sample_fields": fields,
        "classes": choices,
        "info": {},
    }
    documents = {"metadata.json": metadata, "samples.json": {"samples": samples}}
    return {name: json.dumps(content, indent=1).encode() for name, content in documents.items()}


def _classification(label: str | list[str], **more: float) -> Record:
    if isinstance(label, str):
        return {"_cls": "Classification", "label": label, **more}
    return {"_cls": "Classifications", "classifications": [_classification(tag) for tag in label]}

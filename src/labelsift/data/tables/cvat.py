"""CVAT's tags, from "CVAT for images" (XML) and from Datumaro (JSON)."""

from typing import Any
from xml.etree import ElementTree

from labelsift.data.tables.table import Record, Table, records_table
from labelsift.errors import LabelsiftError

Tag = tuple[str | None, Record]  # its label, and its attributes


def xml_table(name: str, content: bytes) -> Table:
    try:
        images = ElementTree.fromstring(content).findall("image")
    except ElementTree.ParseError as error:
        raise LabelsiftError(f"{name} is not valid XML ({error}). Export it again.") from error
    tags = [list(map(_xml_tag, image.findall("tag"))) for image in images]
    if not any(tags):
        raise LabelsiftError(
            f"{name} has no image with a tag; boxes and masks are not read. Export a task with "
            "tags as 'CVAT for images'."
        )
    records = [{"path": image.get("name"), "subset": image.get("subset")} for image in images]
    return _table(name, records, tags)


def _xml_tag(tag: ElementTree.Element) -> Tag:
    return tag.get("label"), {a.get("name", ""): a.text for a in tag.findall("attribute")}


def is_datumaro(document: Record) -> bool:
    return isinstance(document.get("items"), list) and isinstance(document.get("categories"), dict)


def datumaro_table(name: str, document: Record) -> Table:
    classes = [label["name"] for label in document["categories"].get("label", {}).get("labels", ())]
    records, tags = [], []
    for item in document["items"]:
        media = item.get("image") or item.get("media") or {}
        records.append({"path": media.get("path") or item["id"], "subset": item.get("subset")})
        labels = [a for a in item.get("annotations", ()) if a["type"] == "label"]
        tags.append([(classes[int(a["label_id"])], a.get("attributes") or {}) for a in labels])
    return _table(name, records, tags)


def _table(name: str, images: list[Any], tags: list[list[Any]]) -> Table:
    """Make a column of the tags' labels, and one of each attribute that a tag has."""
    columns: dict[str, None] = {}
    for image, image_tags in zip(images, tags, strict=True):
        if not image["subset"]:
            del image["subset"]
        image["label"] = [label for label, _ in image_tags]
        for _, attributes in image_tags:
            for title, value in attributes.items():
                title = f"{title} attribute" if title in ("path", "label", "subset") else title
                image.setdefault(title, []).append(value)
                columns[title] = None
    # Where all tags have the same label, the classes are in its attributes.
    has_one_label = len({label for image_tags in tags for label, _ in image_tags}) == 1
    return records_table(name, images, list(columns) if has_one_label and columns else ["label"])

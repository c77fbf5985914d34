"""COCO-style JSON, in which iNaturalist and camera traps publish the classes of their images."""

from collections import defaultdict

from labelsift.data.tables.table import Record, Table, records_table


def is_export(document: Record) -> bool:
    return all(isinstance(document.get(key), list) for key in ("images", "categories"))


def table(name: str, document: Record) -> Table:
    """Give each image the categories of its annotations. Its other fields are columns too."""
    classes = {category["id"]: category["name"] for category in document["categories"]}
    labels: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for annotation in document.get("annotations", ()):
        labels[annotation["image_id"]][classes[annotation["category_id"]]] = None
    records = [
        {key: value for key, value in image.items() if key != "id" and not key.endswith("url")}
        | {"label": list(labels[image["id"]])}
        for image in document["images"]
    ]
    return records_table(name, records, ["label"])

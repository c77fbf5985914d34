"""What labelling tools and data loaders write. Each case must put every label on its image."""

import io
import json
import tarfile
from xml.etree import ElementTree

import openpyxl
import pandas as pd
import pytest
from colour_images import write_speckles

from labelsift import LabelsiftError
from labelsift.data import read_data, read_test, read_trusted
from labelsift.data.tables import label_studio

LABELS = {"1.png": "cat", "2.png": "dog", "10.png": "dog", "my shot (3).png": "cat"}
NUMBERS = {name: ["cat", "dog"].index(label) for name, label in LABELS.items()}


@pytest.fixture
def folder(tmp_path):
    for seed, name in enumerate(LABELS):
        write_speckles(tmp_path / "set/data" / name, (0, 0, 0), seed)
    return tmp_path / "set"


def labels_in(data, **options):
    train = read_data(data, **options)[0]
    (labels,) = train.labels.values()
    return {path.rpartition("/")[2]: label for path, label in zip(train.paths, labels, strict=True)}


def link(name, kind):
    if kind == "local":
        return "/data/local-files/?d=set/data/" + name.replace(" ", "%20").replace("(", "%28")
    prefix = {"upload": "0a1b2c3d", "uuid": "0a1b2c3d-0000-4000-8000-0123456789ab"}[kind]
    return f"/data/upload/3/{prefix}-" + name.replace(" ", "_").replace("(", "").replace(")", "")


@pytest.mark.parametrize("kind", ["local", "upload", "uuid"])
@pytest.mark.parametrize("form", ["csv", "min.json", "json"])
def test_label_studio(form, kind, folder, tmp_path):
    rows = [
        {"annotation_id": n, "annotator": 1, "choice": label, "id": n, "image": link(name, kind)}
        for n, (name, label) in enumerate(reversed(LABELS.items()), 1)
    ]
    table = tmp_path / f"export.{form}"
    if form == "json":
        rows = [
            {
                "id": row["id"],
                "data": {"image": row["image"]},
                "annotations": [
                    {"result": [{"from_name": "choice", "value": {"choices": [row["choice"]]}}]}
                ],
            }
            for row in rows
        ]
    table.write_text(pd.DataFrame(rows).to_csv(index=False) if form == "csv" else json.dumps(rows))
    assert labels_in(folder, labels=table) == LABELS


TAGS = (f'<image name="{name}"><tag label="{label}"/></image>' for name, label in LABELS.items())
EXPORTS = {
    "labels.json": {"classes": ["cat", "dog"], "labels": {n[:-4]: i for n, i in NUMBERS.items()}},
    "samples.json": {
        "samples": [
            {
                "filepath": f"data/{name}",
                "ground_truth": {"_cls": "Classification", "label": label},
                "predicted_label": {"_cls": "Classification", "label": "cat"},
            }
            for name, label in LABELS.items()
        ]
    },
    "annotations.xml": f"<annotations>{''.join(TAGS)}</annotations>",
    "default.json": {
        "categories": {"label": {"labels": [{"name": "cat"}, {"name": "dog"}]}},
        "items": [
            {"id": name[:-4], "annotations": [{"type": "label", "label_id": number}]}
            for name, number in NUMBERS.items()
        ],
    },
    "coco.json": {
        "images": [{"id": n, "file_name": name, "location": 7} for n, name in enumerate(LABELS)],
        "annotations": [{"image_id": n, "category_id": c} for n, c in enumerate(NUMBERS.values())],
        "categories": [{"id": 1, "name": "dog"}, {"id": 0, "name": "cat"}],
    },
    "output.manifest": "\n".join(
        json.dumps({"source-ref": f"s3://b/x/{name}", "job": 0, "job-metadata": {"class-name": c}})
        for name, c in LABELS.items()
    ),
    "zooniverse.csv": pd.DataFrame(
        {
            "classification_id": n,
            "user_name": "ann",
            "annotations": json.dumps([{"task": "T0", "value": label}]),
            "subject_data": json.dumps({n: {"retired": None, "Filename": name}}),
        }
        for n, (name, label) in enumerate(LABELS.items(), 1)
    ).to_csv(index=False),
    "attributes.xml": "<annotations>{}</annotations>".format(
        "".join(
            f'<image name="{name}"><tag label="pet"><attribute name="kind">{label}</attribute>'
            "</tag></image>"
            for name, label in LABELS.items()
        )
    ),
    "list.txt": "".join(f"{name} {label}\n" for name, label in LABELS.items()),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_exports_of_other_tools(name, folder):
    content = EXPORTS[name]
    (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    found_alone = name in ("labels.json", "samples.json", "annotations.xml")
    assert labels_in(folder, labels=None if found_alone else folder / name) == LABELS


@pytest.mark.parametrize("packed", [True, False])
@pytest.mark.parametrize("sidecar", ["cls", "json"])
def test_webdataset(sidecar, packed, folder, tmp_path):
    for place, (name, label) in enumerate(LABELS.items()):
        (shard := tmp_path / "unpacked" / f"train-00{place // 2}").mkdir(
            parents=True, exist_ok=True
        )
        (folder / "data" / name).rename(shard / name)
        text = label if sidecar == "cls" else json.dumps({"label": label, "width": 16})
        (shard / name).with_suffix(f".{sidecar}").write_text(text)
        with tarfile.open(folder / f"{shard.name}.tar", "w") as archive:
            archive.add(shard, ".")
    data = folder if packed else tmp_path / "unpacked"
    assert labels_in(data) == LABELS
    train = read_data(data)[0]
    assert train.store.read(train.paths[0]) == (tmp_path / "unpacked/train-000/1.png").read_bytes()


def test_the_label_column_of_a_test_or_trusted_table_can_be_chosen(folder):
    train = read_data(
        folder, labels=pd.DataFrame({"path": LABELS.keys(), "label": LABELS.values()})
    )[0]
    (folder / "val.txt").write_text("".join(f"{n}\t{label}\t7\t8\n" for n, label in LABELS.items()))
    with pytest.raises(LabelsiftError, match="--test-label-column"):
        read_test(folder / "val.txt", train)
    assert read_test(folder / "val.txt", train, label_columns=["2"]).labels == train.labels
    assert (
        read_trusted(folder / "val.txt", train, label_columns=["2"])["label"]["data/2.png"] == "dog"
    )


@pytest.mark.parametrize(
    ("labels", "said"),
    [
        (["cat", "dog", "dog", "no_label"], "--unlabeled"),
        (["onion", "red onion", "yellow onion", "red cabbage"], None),
    ],
)
def test_labels_that_may_be_no_classes_get_a_note(labels, said, folder):
    notes = read_data(folder, labels=pd.DataFrame({"path": LABELS.keys(), "label": labels}))[
        0
    ].notes
    assert [said in note for note in notes] == ([True] if said else [])


def test_minus_one_in_parquet_is_no_label_unless_it_is_one_of_two_classes(folder):
    for numbers, expected in (([0, 1, 2, -1], None), ([1, -1, 1, -1], "-1")):
        pd.DataFrame({"path": LABELS.keys(), "label": numbers}).to_parquet(folder / "a.parquet")
        assert labels_in(folder, labels=folder / "a.parquet")["my shot (3).png"] == expected


def test_a_workbooks_escapes_are_read_and_its_empty_formulas_refused(folder):
    book = openpyxl.Workbook()
    for row in [("path", "label", "remark"), *((*item, "=1+1") for item in LABELS.items())]:
        book.active.append(row)
    book.active["B2"] = "cat_x000D_"
    book.save(folder / "a.xlsx")
    assert labels_in(folder, labels=folder / "a.xlsx") == LABELS
    book.active["B3"] = '=LOWER("DOG")'
    book.save(folder / "a.xlsx")
    with pytest.raises(LabelsiftError, match="formulas whose values are not stored"):
        labels_in(folder, labels=folder / "a.xlsx")


def choice(label, **more):
    return {"from_name": "choice", "value": {"choices": [label]}} | more


def studio_labels(folder, annotations_of):
    tasks = [
        {"data": {"image": name, "label": "imported"}, "annotations": annotations_of(label)}
        for name, label in LABELS.items()
    ]
    (folder / "a.json").write_text(json.dumps(tasks))
    return labels_in(folder, labels=folder / "a.json")


def test_label_studio_gives_the_reviewers_label_of_the_whole_image(folder):
    def taxonomy(label):
        return [{"result": [{"from_name": "taxonomy", "value": {"taxonomy": [["pet", label]]}}]}]

    def with_regions(label):
        box = {"id": "r", "from_name": "box", "value": {"x": 1, "rectanglelabels": ["eye"]}}
        on_box = choice("blurred", id="r", value={"x": 1, "choices": ["blurred"]})
        return [{"result": [choice(label), box, on_box, choice("blurred", id="r")]}]

    def with_ground_truth(label):
        wrong = [{"completed_by": n, "result": [choice("fox")]} for n in (1, 2)]
        return [*wrong, {"completed_by": 3, "ground_truth": True, "result": [choice(label)]}]

    for annotations_of in (taxonomy, with_regions, with_ground_truth):
        assert studio_labels(folder, annotations_of) == LABELS


@pytest.mark.parametrize(
    "cell", ["{}", '{{"choices": ["{}"]}}', '[{{"taxonomy": [["pet", "{}"]]}}]']
)
def test_a_correction_in_label_studios_csv_beats_the_imported_label(folder, cell):
    frame = pd.DataFrame({"image": LABELS.keys(), "label": ["dog", "cat", "cat", "cat"]})
    imported = read_data(folder, labels=frame)[0]
    frame = frame.assign(annotation_id=1, annotator=1, choice=[*map(cell.format, LABELS.values())])
    frame.to_csv(folder / "a.csv", index=False)
    assert labels_in(folder, labels=folder / "a.csv") == LABELS
    assert read_trusted(folder / "a.csv", imported)["label"]["data/2.png"] == "dog"


def test_a_class_with_a_control_character_goes_to_label_studio_and_back(folder):
    classes = ["a\x01b", "c\uffff"]
    dataset = read_data(folder, labels=pd.DataFrame({"path": LABELS.keys(), "label": classes * 2}))[
        0
    ]
    flag = {"name": "1.png", "file": "1.png", "attribute": "label", "label": classes[1]}
    flags = pd.DataFrame([flag | {"suggestion": classes[0], "probability": 0.9}])
    files = label_studio.files(flags, {"label": classes})
    offered = [
        one.get("value") for one in ElementTree.fromstring(files["config.xml"]).iter("Choice")
    ]
    (task,) = json.loads(files["tasks.json"])
    assert task["predictions"][0]["result"][0]["value"]["choices"] == offered[:1]
    chosen = pd.DataFrame({"path": ["1.png", "2.png"], "label": offered[:2]})
    assert list(read_trusted(chosen, dataset)["label"].values()) == classes


@pytest.mark.parametrize("tool", ["cvat", "datumaro"])
def test_the_subsets_of_cvat_and_datumaro_are_splits(make, labels_of, tool):
    subsets = {"Train": ["cat", "dog"], "Test": ["dog", "cat"]}
    root = make(*(f"images/{subset}/{n}.png" for subset in subsets for n in (0, 1)))
    (root / "annotations").mkdir()
    images = ""
    for subset, labels in subsets.items():
        items = []
        for n, label in enumerate(labels):
            images += f'<image name="{n}.png" subset="{subset}"><tag label="{label}"/></image>'
            items.append({"id": str(n), "annotations": [{"type": "label", "label_id": n}]})
        categories = {"label": {"labels": [{"name": label} for label in labels]}}
        if tool == "datumaro":
            content = json.dumps({"categories": categories, "items": items})
            (root / f"annotations/{subset}.json").write_text(content)
    if tool == "cvat":
        (root / "annotations.xml").write_text(f"<annotations>{images}</annotations>")
    train, test = read_data(root)
    assert labels_of(train) == {"images/Train/0.png": "cat", "images/Train/1.png": "dog"}
    assert labels_of(test) == {"images/Test/0.png": "dog", "images/Test/1.png": "cat"}


@pytest.mark.parametrize("shards", [["train-00.tar", "train-01.tar"], ["train-00.tar"] * 2])
def test_webdataset_keys_may_repeat_and_further_images_are_no_samples(tmp_path, shards):
    for shard, label in zip(shards, [b"cat", b"dog"], strict=True):
        with tarfile.open(tmp_path / shard, "a") as archive:
            for name in ("0.jpg", "0.seg.png", "0.normals.png", "0.cls"):
                member = tarfile.TarInfo(name)
                member.size = len(label)
                archive.addfile(member, io.BytesIO(label))
    train, _ = read_data(tmp_path)
    assert train.labels == {"label": ["cat", "dog"]}
    assert [train.store.read(path) for path in train.paths] == [b"cat", b"dog"]
    assert len(train.skipped) == 4

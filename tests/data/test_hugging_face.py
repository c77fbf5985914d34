import io
import json
import random
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from labelsift.config import Settings
from labelsift.data import ImageStore, UnreadableImage, embedded, list_images, read_data
from labelsift.data.hugging_face import as_table
from labelsift.data.inputs import read_training_set
from labelsift.errors import LabelsiftError


def picture(number):
    content = io.BytesIO()
    Image.new("L", (3, 3), number).save(content, "PNG")
    return content.getvalue()


def write_shard(file, labels, images=None):
    images = images or [picture(number) for number in range(len(labels))]
    features = {"image": {"_type": "Image"}, "label": {"names": ["dog", "cat"]}}
    content = pa.table(
        {"image": [{"bytes": image, "path": "x.png"} for image in images], "label": labels},
        metadata={"huggingface": json.dumps({"info": {"features": features}})},
    )
    file.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(content, file, row_group_size=10)


@pytest.mark.parametrize("pattern", ["data/{}-0000{}-of-00002.parquet", "default/{}/{}.parquet"])
def test_shards_with_class_names_and_splits(tmp_path, labels_of, pattern):
    for split, number, labels in [
        ("train", 0, [0, 1]),
        ("train", 1, [-1]),
        ("validation", 0, [1]),
        ("test", 0, [-1]),
    ]:
        write_shard(tmp_path / pattern.format(split, number), labels)
    train, test = read_data(tmp_path)
    assert train.labels == {"label": ["dog", "cat", None]}
    assert labels_of(test) == {pattern.format("validation", 0) + "/000000.png": "cat"}
    assert ImageStore(tmp_path).read(train.paths[1]) == picture(1)
    assert train.store.file(train.paths[1]) is None
    assert len(list_images(tmp_path)) == 5


def test_one_file_can_be_read_and_relabelled(tmp_path):
    write_shard(tmp_path / "pets.parquet", [0, 1])
    write_shard(tmp_path / "other.parquet", [0])
    train, _ = read_data(tmp_path / "pets.parquet")
    assert train.paths == list_images(tmp_path / "pets.parquet").paths
    table = pd.DataFrame({"path": train.paths, "label": ["x", "y"]})
    assert read_data(tmp_path / "pets.parquet", labels=table)[0].labels == {"label": ["x", "y"]}


def test_a_table_for_the_training_shards_keeps_the_test_shards(tmp_path):
    for split in ("train", "test"):
        write_shard(tmp_path / f"{split}.parquet", [0, 1])
    table = pd.DataFrame({"path": read_data(tmp_path)[0].paths, "label": ["cat", "dog"]})
    train, test = read_data(tmp_path, labels=table)
    assert (train.labels, test.labels) == ({"label": ["cat", "dog"]}, {"label": ["dog", "cat"]})


def test_several_configurations_are_not_mixed(tmp_path):
    for name in ("large", "small"):
        write_shard(tmp_path / name / "train.parquet", [0, 1])
    with pytest.raises(LabelsiftError, match="'large', 'small'"):
        read_data(tmp_path)


@pytest.mark.parametrize("limit", [None, "SMALL_GROUP_BYTES", "MEMORY_BYTES"])
def test_random_access_from_threads(tmp_path, monkeypatch, limit):
    write_shard(tmp_path / "a.parquet", [0] * 45)
    if limit:
        monkeypatch.setattr(embedded, limit, 1)
    opened, reader = [], pq.ParquetFile
    monkeypatch.setattr(pq, "ParquetFile", lambda *a, **k: opened.append(1) or reader(*a, **k))
    store, rows = ImageStore(tmp_path), random.Random(0).choices(range(45), k=200)
    with ThreadPoolExecutor(4) as pool:
        contents = list(pool.map(lambda row: store.read(f"a.parquet/{row:06}.png"), rows))
    assert contents == [picture(row) for row in rows]
    # Each of the five row groups is read once, unless there is no room to keep it.
    assert (len(opened) == 5) == (limit != "MEMORY_BYTES")


def test_a_row_without_an_image(tmp_path):
    write_shard(tmp_path / "a.parquet", [0, 1], [None, picture(0)])
    train, _ = read_data(tmp_path)
    for path in (train.paths[0], "a.parquet/000002.png"):
        with pytest.raises(UnreadableImage, match="missing"):
            train.store.read(path)


def test_metadata_in_each_split(make, labels_of):
    root = make("train/1.png", "train/2.png", "test/1.png")
    (root / "train/metadata.csv").write_text("file_name,breed\n1.png,pug\n2.png,collie\n")
    (root / "test/metadata.jsonl").write_text('{"file_name": "1.png", "breed": "collie"}\n')
    train, test = read_data(root)
    assert labels_of(train) == {"train/1.png": "pug", "train/2.png": "collie"}
    assert test.labels == {"breed": ["collie"]}


def test_one_hot_classes_file_in_each_split(make):
    root = make("train/1.png", "train/2.png", "valid/3.png")
    (root / "train/_classes.csv").write_text("filename, cat, dog\n1.png, 1, 0\n2.png, 0, 1\n")
    (root / "valid/_classes.csv").write_text("filename, cat, dog\n3.png, 0, 1\n")
    assert [part.labels["label"] for part in read_data(root)] == [["cat", "dog"], ["dog"]]


def test_one_metadata_file_for_all_splits(make):
    root = make("train/1.png", "train/2.png", "test/1.png")
    (root / "metadata.csv").write_text(
        "file_name,label\ntrain/1.png,a\ntrain/2.png,b\ntest/1.png,b"
    )
    assert [part.labels["label"] for part in read_data(root)] == [["a", "b"], ["b"]]


@pytest.mark.parametrize(("column", "labels"), [("credit", ["cat", "dog"]), ("label", ["x", "y"])])
def test_metadata_overrides_class_folders_only_if_it_has_labels(make, column, labels):
    root = make("cat/1.png", "dog/2.png")
    (root / "metadata.csv").write_text(f"file_name,{column}\ncat/1.png,x\ndog/2.png,y\n")
    assert read_data(root)[0].labels == {"label": labels}


def test_an_imagefolder_that_was_loaded_from_a_zip(tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)  # it would count the download
    with zipfile.ZipFile(tmp_path / "pets.zip", "w") as archive:
        archive.writestr("a 1.png", picture(0))
        archive.writestr("b.png", picture(1))
        archive.writestr("metadata.csv", "file_name,label\na 1.png,cat\nb.png,dog\n")
    files, cache = str(tmp_path / "pets.zip"), str(tmp_path / "cache")
    pets = datasets.load_dataset("imagefolder", data_files=files, cache_dir=cache, split="train")
    table = as_table(pets, tmp_path / "copies")
    assert list(table["label"]) == ["cat", "dog"]
    copies = [(tmp_path / "copies" / path).read_bytes() for path in table["path"]]
    assert copies == [picture(0), picture(1)]


def test_a_column_of_lists_of_classes_holds_tags(tmp_path):
    datasets = pytest.importorskip("datasets")
    features = {
        "image": datasets.Image(),
        "things": datasets.Sequence(datasets.ClassLabel(names=["sea", "sun"])),
        "embedding": datasets.Sequence(datasets.Value("float32")),
    }
    columns = {
        "image": [{"bytes": picture(number), "path": None} for number in range(3)],
        "things": [[0, 1], [1], []],
        "embedding": [[0.5, 1.5]] * 3,
    }
    dataset = datasets.Dataset.from_dict(columns, datasets.Features(features))
    train = read_training_set(dataset, None, Settings(), lambda: tmp_path).train
    assert train.labels == {"sea": ["yes", "no", "no"], "sun": ["yes", "yes", "no"]}

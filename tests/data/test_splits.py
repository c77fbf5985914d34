"""Nothing of a test or validation split is trained on, and all of a batch is read."""

import pandas as pd
import pytest

from labelsift.config import Settings
from labelsift.data import read_data
from labelsift.data.inputs import read_batch
from labelsift.errors import LabelsiftError
from labelsift.pipeline.inputs import Given, read_splits
from labelsift.runs.writing import RunWriter

IMAGES = [f"{n}.png" for n in range(6)]
FRAME = pd.DataFrame({"path": IMAGES, "label": ["cat", "dog"] * 3})


def pets(*folders):
    return [f"{folder}/{name}/1.png" for folder in folders for name in ("cat", "dog")]


@pytest.fixture
def splits_of(tmp_path):
    def read(data, labels=None, test=None, **settings):
        writer = RunWriter(tmp_path / "run", Settings(**settings), False)
        return read_splits(Given(data, labels, test=test), writer)

    return read


def paths(splits):
    return [part and part.paths for part in (splits.train, splits.validation, splits.test)]


@pytest.mark.parametrize("with_table", [True, False])
@pytest.mark.parametrize(
    ("train", "test"),
    [
        (pets("train"), pets("test")),
        (pets("set/train"), pets("set/test")),
        (pets("site1/train", "site2/train"), pets("site1/test", "site2/test")),
        (pets("site1/train"), pets("site2/val")),
        (["cat/train/1.png", "dog/train/1.png"], ["cat/test/1.png", "dog/test/1.png"]),
    ],
)
def test_split_folders_are_found_at_any_depth_and_beside_strays(make, train, test, with_table):
    root = make(*train, *test, "docs/figure.png", "cover.png")
    classes = {path: "cat" if "cat" in path else "dog" for path in train + test}
    frame = pd.DataFrame({"path": classes.keys(), "label": classes.values()})
    datasets = read_data(root, labels=frame if with_table else None)
    assert [dataset.paths for dataset in datasets] == [train, test]
    for dataset in datasets:
        assert dataset.labels["label"] == [classes[path] for path in dataset.paths]


def test_with_a_table_a_test_folder_needs_no_training_folder_but_may_be_a_class(make):
    files = ["photos/1.png", "photos/2.png", "test/3.png"]
    root, frame = make(*files), pd.DataFrame({"path": files, "label": ["a", "b", "a"]})
    assert read_data(root, labels=frame)[0].paths == files[:2]
    assert read_data(root, labels=frame.assign(label=["a", "b", "Test"]))[0].paths == files


def test_a_metadata_file_holds_out_its_test_folder_among_any_others(make):
    root = make("photos/1.png", "photos/2.png", "test/3.png", "docs/a.png", "logos/b.png")
    (root / "metadata.csv").write_text("file,label\nphotos/1.png,a\nphotos/2.png,b\ntest/3.png,a")
    assert [part.paths for part in read_data(root)] == [
        ["photos/1.png", "photos/2.png"],
        ["test/3.png"],
    ]


def test_subfolders_of_classes_are_no_splits(make):
    files = ["cat/1.png", "cat/2.png", "cat/test/3.png", "dog/4.png", "dog/train/5.png"]
    assert read_data(make(*files))[0].paths == files


def test_without_training_rows_the_test_rows_are_still_held_out(make):
    frame = FRAME.assign(split=["val"] * 4 + ["test"] * 2)
    assert [part.paths for part in read_data(make(*IMAGES), labels=frame)] == [
        IMAGES[:4],
        IMAGES[4:],
    ]


def test_a_validation_split_is_the_test_set_only_if_there_is_no_other(make, splits_of):
    root = make(*pets("train", "val"))
    assert paths(splits_of(root)) == [pets("train"), None, pets("val")]
    apart = make(*pets("x"), root="apart")
    assert paths(splits_of(root, test=apart)) == [pets("train"), pets("val"), pets("x")]
    assert paths(splits_of(make(*pets("test")))) == [pets("train"), pets("val"), pets("test")]


@pytest.mark.parametrize("title", ["split", "Subset", "Usage"])
def test_a_split_column(make, table, splits_of, title):
    frame = FRAME.assign(**{title: ["Training", "", "val", "dev", "TEST", "test"]})
    file = table(frame.to_csv(index=False))
    splits = splits_of(make(*IMAGES), file)
    assert paths(splits) == [IMAGES[:2], IMAGES[2:4], IMAGES[4:]]
    assert splits.train.label_files == splits.test.label_files == [file]
    assert paths(splits_of(make(), file, split_column="", label_columns=("label",)))[0] == IMAGES


def test_a_split_column_in_a_metadata_file_or_as_a_flag(make):
    root = make(*IMAGES)
    FRAME.assign(is_valid=[False] * 4 + [True] * 2).to_csv(root / "metadata.csv", index=False)
    train, test = read_data(root)
    assert (train.paths, test.paths) == (IMAGES[:4], IMAGES[4:])
    assert train.label_files == [root / "metadata.csv"]


def test_an_image_in_two_splits_or_in_an_unknown_one_is_not_trained_on(make):
    frame = pd.concat([FRAME.assign(part=["train"] * 5 + ["extra"]), FRAME[:1].assign(part="test")])
    train, test = read_data(make(*IMAGES), labels=frame, split_column="part")
    assert (train.paths, test.paths) == (IMAGES[1:5], IMAGES[:1])
    assert "'5.png'" in train.notes[-1]


def test_splits_that_are_in_doubt_are_refused(make):
    with pytest.raises(LabelsiftError, match="not clear which rows are held out"):
        read_data(make(*IMAGES), labels=FRAME.assign(split=[0, 0, 0, 1, 2, 2]))
    files = pets("train", "test")
    root = make(*files, root="other")
    frame = pd.DataFrame({"path": files, "label": list("abab"), "split": ["train"] * 3 + ["test"]})
    with pytest.raises(LabelsiftError, match="--split-column"):
        read_data(root, labels=frame)
    assert read_data(root, labels=frame, split_column="split")[0].paths == sorted(files[:3])


def test_images_given_as_the_test_set_leave_the_training_set(make, table, splits_of):
    root = make(*IMAGES)
    test = table("path,label\ndata/4.png,cat\ndata/5.png,dog\n", "test.csv")
    assert splits_of(root, FRAME, test).train.paths == IMAGES[:4]
    with pytest.raises(LabelsiftError, match="nothing is left"):
        splits_of(root, FRAME[4:], test)
    root = make("cat/1.png", "dog/1.png", *pets("later"), root="other")
    splits = splits_of(root, test=root / "later")
    assert splits.train.labels == splits.test.labels == {"label": ["cat", "dog"]}


def test_a_batch_is_read_whole(make, labels_of):
    like = read_data(make(*pets("x"), root="known"))[0]

    def batch(root, labels=None):
        return read_batch(root, labels, like, Settings(), None)

    for name, folders in {"a": ("train", "val", "test", "more"), "b": ("val", "test")}.items():
        files = [*pets(*folders), f"{folders[-1]}/fox/1.png"]
        read = batch(make(*files, "loose.png", root=name))
        assert labels_of(read) == {path: path.split("/")[1] for path in files}
        assert [path for path, _ in read.skipped] == ["loose.png"]
    assert batch(make("fox/1.png", root="c")).labels == {"label": ["fox"]}
    assert batch(make(*IMAGES), FRAME.assign(split=["train", "test", "x"] * 2)).paths == IMAGES

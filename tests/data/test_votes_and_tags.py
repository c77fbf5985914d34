"""Votes and sets of tags, in each shape that they come in."""

import json

import pandas as pd
import pytest

from labelsift.data import Dataset, ImageStore, read_data, read_test, read_trusted
from labelsift.data.tag_format import TagFormat
from labelsift.errors import LabelsiftError
from labelsift.pipeline.inputs import Splits

VOTES = [
    ("a.png", "ann", "cat"),
    ("a.png", "bob", "cat"),
    ("a.png", "eve", "dog"),
    ("b.png", "ann", "dog"),
    ("b.png", "eve", "dog"),
    ("c.png", "bob", "cat"),
]
LONG = pd.DataFrame(VOTES, columns=["image", "worker", "label"])
WIDE = LONG.pivot(index="image", columns="worker", values="label").reset_index()
STUDIO = [
    {
        "data": {"image": image},
        "annotations": [
            {"completed_by": who, "result": [{"from_name": "label", "value": {"choices": [label]}}]}
            for _, who, label in rows.to_numpy()
        ],
    }
    for image, rows in LONG.groupby("image")
]
ZOONIVERSE = pd.DataFrame(
    {
        "user_name": who,
        "annotations": json.dumps([{"task": "T0", "value": [{"choice": label, "answers": {}}]}]),
        "subject_data": json.dumps({"7": {"file": image}}),
    }
    for image, who, label in VOTES
)
TAGS = {"sea": ["yes", "yes", "no"], "sun": ["yes", "no", "no"]}
TAG_TABLES = {
    "image,tags\na,sea; sun\nb,sea\nc,\n": TagFormat("tags", "text", ";"),
    "image,tags\na,sun sea\nb,sea\nc,\n": TagFormat("tags", "text", " "),
    "image,label\na,\"['sea', 'sun']\"\nb,['sea']\nc,[]\n": TagFormat("label", "lists"),
    "image,tag\na,sea\na,sun\nb,sea\nc,\n": TagFormat("tag", "rows"),
    "image,sea,sun\na,1,1\nb,1,0\nc,0,0\n": TagFormat("tags", "columns"),
    "image,sea,sun\na,x,x\nb,x,\nc,,\n": TagFormat("tags", "columns"),
    "image,tag1,tag2\na,sun,sea\nb,sea,\nc,,\n": TagFormat("tags", "text"),
}


@pytest.fixture
def root(make):
    return make("a.png", "b.png", "c.png")


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.csv", LONG[::-1].to_csv(index=False), {}),
        ("a.csv", pd.concat([LONG, LONG]).to_csv(index=False), {}),
        (
            "a.csv",
            LONG.to_csv(index=False).replace("worker", "who"),
            {"annotator_columns": ["who"]},
        ),
        ("a.csv", WIDE.to_csv(index=False), {}),
        (
            "a.csv",
            WIDE.assign(x=1).to_csv(index=False),
            {"annotator_columns": ["ann", "bob", "eve"]},
        ),
        ("a.json", json.dumps(STUDIO), {}),
        ("a.csv", ZOONIVERSE.to_csv(index=False), {}),
    ],
    ids=["rows", "twice", "named", "columns", "named columns", "Label Studio", "Zooniverse"],
)
def test_votes(root, table, name, content, options):
    file = table(content, name)
    train, _ = read_data(root, labels=file, **options)
    assert (train.labels, train.skipped) == ({"label": ["cat", "dog", "cat"]}, [])
    assert list(train.votes["label"].columns) == ["path", "annotator", "label"]
    assert list(train.votes["label"].itertuples(index=False)) == VOTES
    assert read_trusted(file, train, **options)["label"] == dict(
        zip(train.paths, train.labels["label"], strict=True)
    )
    assert len(train.without({"a.png": "damaged"}).votes["label"]) == 3


def test_votes_without_annotators_and_rows_that_are_only_repeated(root):
    train, _ = read_data(root, labels=LONG.drop(columns="worker"))
    assert list(train.votes["label"].itertuples(index=False)) == [(p, "", c) for p, _, c in VOTES]
    repeated = LONG.drop(columns="worker").drop(index=2)
    assert read_data(root, labels=repeated)[0].votes == {}


def test_a_tie_favours_no_class_and_no_row(make):
    paths = [f"{n}.png" for n in range(40)]
    votes = pd.DataFrame({"path": paths * 2, "label": ["cat"] * 40 + ["dog"] * 40})
    votes["rater"], root = votes["label"], make(*paths)
    train, _ = read_data(root, labels=votes)
    assert 10 < train.labels["label"].count("cat") < 30
    assert read_data(root, labels=votes[::-1])[0].labels == train.labels
    assert read_trusted(votes, train) == {"label": {}}


def test_a_changed_vote_changes_the_fingerprint_though_the_majority_stays(root):
    before, after = (read_data(root, labels=rows)[0] for rows in (LONG, LONG.drop(index=2)))
    assert before.labels == after.labels
    first, second = (Splits(train, None, [], {}, []).fingerprint() for train in (before, after))
    assert first != second


@pytest.mark.parametrize("text", TAG_TABLES)
def test_tags_in_training_test_and_trusted_tables(root, table, text):
    train, _ = read_data(root, labels=table(text))
    assert (train.labels, train.tags, train.votes) == (TAGS, TAG_TABLES[text], {})
    for other in TAG_TABLES:
        assert read_test(root, train, labels=table(other)).labels == TAGS
        assert read_trusted(table(other), train)["sun"] == {
            "a.png": "yes",
            "b.png": "no",
            "c.png": "no",
        }


@pytest.mark.parametrize(
    "text",
    [
        "image,label\na,sea\na,sun\nb,sea\nb,sky\nc,sun\n",
        "image,label\na,sea|sun\nb,sea\nc,sun\n",
        "image,label\na,sea sun\nb,sea sky\nc,sun\nd,sea\ne,sky\n",
    ],
)
def test_what_could_be_tags_or_not_needs_the_option(make, table, text):
    root, file = make(*(f"{name}.png" for name in "abcde")), table(text)
    with pytest.raises(LabelsiftError, match="--tags or --no-tags"):
        read_data(root, labels=file)
    assert read_data(root, labels=file, tags=True)[0].labels["sun"][:3] == ["yes", "no", "yes"]
    assert list(read_data(root, labels=file, tags=False)[0].labels) == ["label"]


def test_an_image_with_no_row_or_an_unlabeled_value_has_no_label_for_any_tag(make, table):
    root = make(*(f"{name}.png" for name in "abcd"))
    file = table("image,tag\na,palm tree\na,sun\nb,sun\nc,unsure\n")
    train, _ = read_data(root, labels=file, unlabeled=["unsure"])
    assert train.labels == {"palm tree": ["yes", "no", None, None]}
    assert any("'sun'" in note and "not used" in note for note in train.notes)


def test_a_tag_needs_half_of_the_annotators(root, table):
    rows = "a,ann,sea;sun\na,bob,sea\na,eve,sea\nb,ann,sun\nb,bob,\n"
    train, _ = read_data(root, labels=table(f"image,annotator,tags\n{rows}"))
    assert train.labels == {"sea": ["yes", "no"], "sun": ["no", "yes"]}


def test_trusted_tags_may_be_partial_or_out_of_set(root):
    frame = pd.DataFrame({"image": list("abc"), "labels": [["sea", "sun"], ["sea"], []]})
    train, _ = read_data(root, labels=frame)
    partial = pd.DataFrame({"image": list("ab"), "sea": ["no", ""], "sun": ["", "out_of_set"]})
    assert read_trusted(partial, train) == {"sea": {"a.png": "no"}, "sun": {"b.png": None}}
    outsider = pd.DataFrame({"image": ["c"], "labels": [["out_of_set"]]})
    assert read_trusted(outsider, train) == {"sea": {"c.png": None}, "sun": {"c.png": None}}
    with pytest.raises(LabelsiftError, match="tags that the data lack: 'sky'"):
        read_trusted(outsider.assign(labels=[["sky"]]), train)


def test_lists_that_repeat_a_label_are_votes_and_ranges_may_be_classes(root):
    frame = pd.DataFrame({"image": list("abc"), "labels": [[1, 1, 2], [2, 2, 2], [3, 1, 3]]})
    train, _ = read_data(root, labels=frame)
    assert (train.labels, len(train.votes["labels"])) == ({"labels": ["1", "2", "3"]}, 9)
    ranges = ["[0, 9]", "[10, 19]", "[0, 9]"]
    with pytest.raises(LabelsiftError, match="--tags or --no-tags"):
        read_data(root, labels=frame.assign(labels=ranges))
    train, _ = read_data(root, labels=frame.assign(labels=ranges), tags=False)
    assert train.labels == {"labels": ranges}


def test_a_totals_row_or_an_odd_cell_does_not_turn_tags_into_votes(root, table):
    marks = "image,sea,sun,sky\na.png,1,1,0\nb.png,1,0,0\nc.png,0,0,1\n"
    train, _ = read_data(root, labels=table(marks + "Total,2,1,1\n"))
    assert train.labels == TAGS | {"sky": ["no", "no", "yes"]}
    with pytest.raises(LabelsiftError, match="could be in any of"):
        read_data(root, labels=table(marks.replace("a.png,1", "a.png,n/a")))


def test_a_class_that_looks_like_a_list_among_others_is_a_class(root):
    labels = ["[1]", "{}", "cat"]
    frame = pd.DataFrame({"image": list("abc"), "label": labels})
    assert read_data(root, labels=frame)[0].labels == {"label": labels}


def test_merging_classes_counts_the_votes_again_and_renaming_breaks_no_tie(tmp_path):
    labels = {"0.png": "aaabbcc", **{f"{number}.png": "ad" for number in range(1, 9)}}
    votes = pd.DataFrame(
        [(path, "", label) for path, given in labels.items() for label in given],
        columns=["path", "annotator", "label"],
    )
    given = ["a", *"adadadad"]
    dataset = Dataset(ImageStore(tmp_path), list(labels), {"label": given}, votes={"label": votes})
    merged = dataset.renaming(lambda _, name: {"c": "b", "d": "e"}.get(name, name))
    assert merged.labels["label"] == ["b", *"aeaeaeae"]
    dropped = dataset.renaming(lambda _, name: None if name == "a" else name)
    assert dropped.labels["label"] == [None, *[None, "d"] * 4]
    assert "a" not in set(dropped.votes["label"]["label"])

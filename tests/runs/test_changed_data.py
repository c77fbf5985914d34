"""Decisions hold when the user renames, moves or saves files again, and the later act wins."""

import pandas as pd
import pytest
from PIL import Image

import labelsift
from labelsift.pipeline.attributes import Attribute
from labelsift.review.importing import import_decisions
from labelsift.runs.decisions import CLASS_EDIT, Decision


def decision(row, true_class, label, **more):
    examples = {"a": "0 1 2", "b": "3 4 5", "c": "6 7 8"}
    anchors = {"label_examples": examples[label], "class_examples": examples.get(true_class, "")}
    return Decision("label", str(row), f"{row}.png", true_class, "train", label, **anchors | more)


def edit(old, new, undone=False):
    return Decision("label", "id", "", new, CLASS_EDIT, old, undone)


def trusted_labels(log, labels):
    """File n has the digest "n" and the n-th letter as its label; a space is a deleted file."""
    files = pd.DataFrame({"digest": map(str, range(len(labels))), "label": list(labels)})
    files = files.assign(path=files["digest"] + ".png")[files["label"] != " "]
    attribute = Attribute.of("label", list(files["label"])).deciding(log, files)
    names = [*attribute.classes, "out of set"]
    numbers = zip(files.index, attribute.labels.trusted, strict=True)
    return {row: names[number] for row, number in numbers if number >= 0}, " ".join(attribute.notes)


@pytest.mark.parametrize(
    ("labels", "expected", "note"),
    [
        ("aaabbbccca", "b", ""),
        ("aaaxxxccca", "x", ""),  # the decided class is renamed
        ("xxxbbbcccx", "b", ""),  # the given one is
        ("bbbaaacccb", "a", ""),  # the two have swapped names
        ("aaacccccca", "c", ""),  # merged by hand
        ("aaabccccca", "b", ""),  # most of a class has moved, but it is still there
        ("aaa  cccca", None, "kept but not used: 'b'"),  # deleted, but for one file
        ("aaabbbcccb", "b", ""),  # the user has acted on the decision
        ("aaabbbcccc", "c", "The later act wins"),
        ("xxxbbbcccc", "c", "The later act wins"),
    ],
)
def test_a_decision_follows_its_classes_unless_the_file_was_moved_later(labels, expected, note):
    trusted, notes = trusted_labels([decision(9, "b", "a")], labels)
    assert trusted.get(9) == expected
    assert note in notes and bool(note) == bool(notes)


def test_a_later_move_also_brings_back_a_rejected_image():
    assert trusted_labels([decision(9, None, "a")], "aaabbbcccb")[0] == {9: "b"}


def test_earlier_decisions_follow_class_edits_and_later_ones_survive_their_undoing():
    log = [decision(0, "b", "a"), decision(1, "c", "a"), edit("b", "x"), edit("c", None)]
    assert trusted_labels(log, "aaaxxx")[0] == {0: "x", 1: "out of set"}
    log = [edit("b", "a", undone=True), decision(3, "a", "a"), decision(4, None, "a")]
    assert trusted_labels(log, "aaabbbccc") == ({3: "b", 4: "out of set"}, "")


def test_decisions_survive_a_renamed_folder_and_a_file_saved_again(colours, tmp_path):
    def exported():
        run.export(tmp_path / "out.csv", format="csv", only_reviewed=True, overwrite=True)
        return pd.read_csv(tmp_path / "out.csv", index_col="path")["label"]

    run = labelsift.fit(colours, tmp_path / "run", backbone="pixels")
    decided = {"green/0.png": "red", "green/1.png": "red", "green/2.png": "out_of_set"}
    pd.Series(decided, name="label").to_csv(tmp_path / "decided.csv", index_label="path")
    import_decisions(run.path, tmp_path / "decided.csv", ())
    Image.open(colours / "green/0.png").copy().save(colours / "green/0.png", compress_level=0)
    Image.open(colours / "green/1.png").rotate(90).save(colours / "green/1.png")
    labels = exported()
    assert [labels.get(path) for path in decided] == ["red", None, None]

    (colours / "red").rename(colours / "crimson")
    (colours / "green/2.png").rename(colours / "blue/moved.png")
    labelsift.fit(colours, run.path, backbone="pixels")
    assert run.figures["label"]["trusted"] == 2
    labels = exported()
    assert list(labels[["green/0.png", "green/1.png"]]) == ["crimson", "green"]
    assert run.samples.set_index("path")["verdict"]["blue/moved.png"] == "clean"

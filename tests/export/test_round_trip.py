"""Every export, read back, gives the same images and labels, whatever they are called."""

import csv
import os
import random
import re

import pandas as pd
import pytest
from made_up_runs import samples_of, write_images, write_run

import labelsift
from labelsift.config import Settings
from labelsift.data.classes import folded
from labelsift.data.inputs import read_training_set

NAMES = [
    *("__MACOSX", "~$t", ".hidden", "@eaDir", "lost+found", "CON", "nul.txt", "a/b", "a_b", "a\\b"),
    *("..", "end.", "-1", "+5", "-abc", "=1+1", "'=x", "@home", "007", "1.0", "NA", "a,b", 'a"b'),
    *("a\x01b", "a\tb", "two\nlines", "雪", "é", "x" * 300, "train", "test", "changes.csv", "a;b"),
]
STEMS = ["-abc", "=a", "+b", "@c", "'=d", " e", "f g", "h,i", "雪", "CON", "a:b", "%41", "007"]


def awkward_run(seed, folder):
    chance = random.Random(seed)
    names = [*NAMES[seed::12], *chance.sample(NAMES, 2)]
    names = list({folded(name): name for name in names}.values())
    samples = samples_of(4 * len(names) + 2, names, mislabeled=0, out_of_set=0)[:-2]
    samples["path"] = [f"{chance.choice(STEMS)}{'x' * row}.png" for row in range(len(samples))]
    samples = write_images(folder / "images", samples, side=4)
    labels = {(folder / "images" / p).read_bytes(): n for p, n in samples[["path", "label"]].values}
    return labelsift.load(write_run(folder / "run", samples, folder / "images")), labels


def read_back(data, table=None):
    train = read_training_set(data, table, Settings(), None).train
    (labels,) = train.labels.values()
    assert not train.skipped
    return dict(zip(map(train.store.read, train.paths), labels, strict=True))


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot hold these file names")
@pytest.mark.parametrize("seed", range(12))
def test_awkward_names_survive_every_export(seed, tmp_path):
    run, labels = awkward_run(seed, tmp_path)
    run.export(tmp_path / "folders", format="folder")
    assert read_back(tmp_path / "folders") == labels
    run.export(tmp_path / "table.csv", format="csv")
    assert read_back(tmp_path / "images", tmp_path / "table.csv") == labels

    # Other programs find every file, and no spreadsheet finds a formula.
    table = pd.read_csv(tmp_path / "table.csv", dtype=str, keep_default_na=False)
    for path, label in table.to_numpy():
        given = labels[(tmp_path / "images" / path).read_bytes()]
        assert label == (
            f"'{given}" if given in ("-abc", "=1+1", "'=x", "@home", "@eaDir") else given
        )
    for file in [*tmp_path.glob("folders/*.csv"), *tmp_path.glob("*.csv")]:
        rows = csv.reader(file.read_text("utf-8-sig").splitlines(True))
        risky = {cell for row in rows for cell in row if re.match(r"[=+\-@\t\r]", cell)}
        assert risky <= {"-1", "+5"}


def test_classes_that_differ_in_case_get_folders_that_differ_in_more(tmp_path):
    samples = samples_of(14, ["A", "a", "b"], mislabeled=0, out_of_set=0)[:-2]
    samples = write_images(tmp_path / "images", samples, side=4)
    labels = {
        (tmp_path / "images" / p).read_bytes(): n for p, n in samples[["path", "label"]].values
    }
    run = labelsift.load(write_run(tmp_path / "run", samples, tmp_path / "images"))
    run.export(tmp_path / "folders", format="folder")
    assert (
        len(
            {folder.name.lower() for folder in tmp_path.glob("folders/*/")}
            - {"changes.csv", "metadata.csv"}
        )
        == 3
    )
    assert read_back(tmp_path / "folders") == labels

"""Storing, resuming, splitting and reporting."""

import shutil
import statistics

import pandas as pd
import pytest
from filelock import FileLock

from labelsift import methods
from labelsift.bench import watcher
from labelsift.errors import LabelsiftError

TINY = """
title = "Tiny"
[scales.smoke]
held_out = 0.25
settings = { backbone = "pixels", image_size = 4, epochs = 3, training.feature_size = 8 }
[rows]
Plain.settings.method = "cross-entropy"
Iterative.settings.method = "iterative"
[columns]
Noisy.noise.symmetric = 0.4
[paper]
Plain = [12.34]
"""


@pytest.fixture
def tiny(tmp_path):
    (tmp_path / "tiny.toml").write_text(TINY)
    return tmp_path / "tiny.toml"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def trained(monkeypatch):
    """The problem of each call of `train`."""
    calls, train = [], methods.train
    monkeypatch.setattr(methods, "train", lambda problem: calls.append(problem) or train(problem))
    return calls


def changed(file, text):
    other = file.with_name("other.toml")
    other.write_text(f'extends = "{file.name}"\n{text}')
    return other


def test_the_table_has_mean_and_spread_beside_the_papers_figure(bench, stored, tiny, data, out):
    result = bench(tiny, data=data, out=out, seeds=3, method="cross-entropy")
    assert result.stdout.strip() == str(out / "tiny-smoke.md")
    cells = list(stored(out).values())
    assert sorted(cell["task"]["seed"] for cell in cells) == [0, 1, 2]
    _, *tables = (out / "tiny-smoke.md").read_text("utf-8").split("\n## ")
    for epoch, table in zip(("last", "picked"), tables, strict=True):
        values = [cell[epoch]["accuracy"] for cell in cells]
        mean, spread = statistics.mean(values), statistics.stdev(values)
        assert f"| Plain | {mean:.1f} ± {spread:.1f} (12.34) |\n| Iterative | – |" in table
    for cell in cells:
        held_out = [point["held_out"] for point in cell["curve"]]
        assert cell["picked"] == cell["curve"][held_out.index(max(held_out))]
        assert cell["last"] == cell["curve"][-1]
        assert cell["settings"]["backbone"] == "pixels"
        assert "cpu" in cell["hardware"] and cell["versions"]["labelsift"]


def test_held_out_labels_are_the_given_ones_and_test_labels_the_true(
    bench, stored, tiny, data, out
):
    longer = "[cell]\nsettings.training.learning_rate = 0.05\n[columns.Noisy]\n"
    file = changed(tiny, longer + "noise = { symmetric = 0, pair = 1 }")
    bench(file, data=data, out=out, method="cross-entropy")
    (cell,) = stored(out).values()
    assert (cell["last"]["held_out"], cell["last"]["accuracy"]) == (100, 0)
    assert cell["images"] == {"train": 45, "held_out": 15, "test": 24}


def test_a_cell_is_reused_only_for_the_same_settings_and_data(
    bench, tiny, data, out, tmp_path, trained
):
    def methods_run(experiment, folder):
        trained.clear()
        bench(experiment, data=folder, out=out)
        return [problem.settings.method for problem in trained]

    both = ["cross-entropy", "iterative"]
    moved = shutil.copytree(data, tmp_path / "moved")
    assert methods_run(tiny, data) == both
    assert methods_run(tiny, moved) == []
    assert methods_run(changed(tiny, "cell.settings.iterative.margin = 0.5"), data) == both[1:]
    assert methods_run(changed(tiny, "cell.settings.training.weight_decay = 0"), data) == both
    assert methods_run(changed(tiny, "cell.noise.gaussian = 0.1"), data) == both
    for split in ("train", "test"):
        shutil.copy(moved / split / "red/1.png", moved / split / "red/0.png")
        assert methods_run(tiny, moved) == both
    for file in out.glob("cells/iterative-*"):
        file.write_text("{")
    assert methods_run(tiny, data) == both[1:]


def test_parts_share_out_the_cells_and_give_what_one_process_gives(
    bench, tiny, data, out, tmp_path, trained
):
    for part in ("2/2", "1/2"):
        bench(tiny, data=data, out=out, part=part)
    assert [problem.settings.method for problem in trained] == ["iterative", "cross-entropy"]
    bench(tiny, data=data, out=tmp_path / "whole")
    assert (out / "tiny-smoke.csv").read_bytes() == (tmp_path / "whole/tiny-smoke.csv").read_bytes()


def test_a_cell_that_another_process_holds_is_left_to_it(bench, stored, tiny, data, out):
    bench(tiny, data=data, out=out, method="iterative")
    (key,) = stored(out)
    (out / "cells" / f"{key}.json").unlink()
    with FileLock(out / ".work" / f"{key}.lock"):
        assert "another process" in bench(tiny, data=data, out=out).stderr
    assert [cell["settings"]["method"] for cell in stored(out).values()] == ["cross-entropy"]


def test_an_interrupted_cell_goes_on_from_its_last_epoch(
    bench, stored, tiny, data, out, tmp_path, monkeypatch
):
    epochs, watch = [], watcher.Watcher.__call__

    def interrupting(self, epoch, learner):
        watch(self, epoch, learner)
        epochs.append(epoch)
        if epochs == [1, 2]:
            raise InterruptedError

    monkeypatch.setattr(watcher.Watcher, "__call__", interrupting)
    with pytest.raises(InterruptedError):
        bench(tiny, data=data, out=out, method="iterative")
    bench(tiny, data=data, out=out, method="iterative")
    assert epochs == [1, 2, 3]
    bench(tiny, data=data, out=tmp_path / "whole", method="iterative")
    (resumed,), (whole,) = stored(out).values(), stored(tmp_path / "whole").values()
    assert resumed | {"cpu_seconds": 0} == whole | {"cpu_seconds": 0}


def test_a_cell_that_diverges_does_not_stop_the_others(bench, tiny, data, out):
    file = changed(tiny, "rows.Plain.settings.training.learning_rate = 1e30")
    with pytest.raises(LabelsiftError, match=r"1 cell failed.*Plain; Noisy; seed 0.*diverged"):
        bench(file, data=data, out=out)
    assert pd.read_csv(out / "other-smoke.csv").row.tolist() == ["Iterative"]


def test_report_only_trains_nothing_and_a_new_method_gets_a_row(bench, tiny, data, out, trained):
    bench(tiny, "--report-only", data=data, out=out)
    assert not trained
    assert "Cells run: 0 of 2" in (out / "tiny-smoke.md").read_text("utf-8")
    bench(tiny, "--method", "gce", data=data, out=out, method="distillation")
    assert pd.read_csv(out / "tiny-smoke.csv").row.tolist() == ["gce", "distillation, 25% trusted"]


def test_a_probe_uses_the_network_already_trained(bench, data, outsiders, out, trained):
    options = {"data": data, "outsiders": outsiders, "out": out, "method": "cross-entropy"}
    bench("wang-table2", column="CIFAR-100", **options)
    assert len(trained) == 2  # on all images, and on the clean ones alone
    bench("wang-table7", column="CIFAR-100 outsiders", **options)
    assert len(trained) == 2
    assert pd.read_csv(out / "wang-table7-smoke.csv")["last"].item() > 60


def test_a_folder_with_other_files_is_refused_and_untouched(bench, tiny, data, out):
    out.mkdir()
    (out / "tiny-smoke.md").write_text("mine")
    with pytest.raises(LabelsiftError, match="new or empty folder"):
        bench(tiny, data=data, out=out)
    assert [(file.name, file.read_text()) for file in out.iterdir()] == [("tiny-smoke.md", "mine")]
    with pytest.raises(LabelsiftError, match="Cannot write"):
        bench(tiny, data=data, out=out / "tiny-smoke.md")
    with pytest.raises(LabelsiftError, match="outside the images"):
        bench(tiny, data=data, out=data / "results")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {"scale": "huge"}, "--scale cannot be 'huge' here. Use 'smoke'"),
        ("", {"column": "Clean"}, "--column cannot be 'Clean' here. Use 'Noisy'"),
        ("", {"method": "magic"}, "--method cannot be 'magic'"),
        ("", {"part": "3/2"}, "--part cannot be"),
        ("title = ", {}, "not TOML"),
        ("plot = 'pie'", {}, "wrong at plot"),
        ("cell.noize = 1", {}, "wrong at noize"),
        ("cell.noise.blur = 0.1", {}, "no noise called 'blur'"),
        ("cell.noise.outsider = 0.1", {}, "names no set"),
        ("rows.Last.settings.method = 'magic'", {}, "Unknown method 'magic'"),
        ("rows.Last.settings.epoch = 1", {}, "no setting epoch"),
        ("columns.Noisy.scales = []", {}, "no column at the scale"),
    ],
)
def test_mistakes_are_named_before_anything_is_written(
    text, options, message, bench, tiny, data, out
):
    with pytest.raises(LabelsiftError, match=message):
        bench(changed(tiny, text), data=data, out=out, **options)
    assert not out.exists()


def test_experiments_that_cannot_be_found_are_explained(bench, tmp_path, data, out):
    (tmp_path / "circle.toml").write_text('extends = "circle.toml"')
    for name, message in [
        ("table2", "--list"),
        (tmp_path / "absent.toml", "Cannot open"),
        (tmp_path / "circle.toml", "extends itself"),
    ]:
        with pytest.raises(LabelsiftError, match=message):
            bench(name, data=data, out=out)
    with pytest.raises(LabelsiftError, match="--data and --out"):
        bench("wang-table2", data=data)

"""Rows that are given more than a method would be, and the probe's test set."""

import shutil

import numpy as np

from labelsift.bench.experiment import load_experiment
from labelsift.bench.grid import Grid


def cells(name, data, outsiders=None):
    grid = Grid(load_experiment(name), "smoke", 1, data, outsiders, {})
    return {(entry.row, entry.column): entry.cell for entry in grid.entries}


def test_the_true_matrix_is_that_of_the_planted_labels(data, tmp_path):
    (file := tmp_path / "mixed.toml").write_text(
        'extends = "wang-table3"\n[columns]\nboth.noise = { symmetric = 0.2, pair = 0.3 }\n'
    )
    cell = cells(str(file), data)["Forward, true matrix", "both"]
    counted = np.zeros((3, 3))
    np.add.at(counted, (cell.task.true[:, 0], cell.task.noise.labels[:, 0]), 1 / 20)
    np.testing.assert_allclose(cell.settings.baselines.transitions, counted, atol=0.11)


def test_the_clean_row_lacks_the_damaged_images_and_no_others(data, outsiders):
    by_name = cells("wang-table2", data, outsiders)
    whole, clean = (
        by_name[row, "Gaussian"].task for row in ("Cross-entropy", "Clean images alone")
    )
    assert whole.noisy.any()
    assert list(clean.rows) == list(whole.rows[~whole.noisy])


def test_a_probe_is_not_tested_on_images_that_were_trained_on(data, outsiders, tmp_path):
    shutil.copytree(outsiders / "cifar100/train", tmp_path / "cifar100")  # so it has no test split
    cell = cells("wang-table7", data, tmp_path)["auto", "CIFAR-100 outsiders"]
    task, tested = cell.task, set(cell.probe[1].images.paths)
    planted = {task.pool.images.paths[row] for row in task.noise.outsiders if row >= 0}
    assert 0 < len(tested) < 12
    assert not tested & planted

from dataclasses import replace

import numpy as np
import pytest
import torch
from toy_training import CLASSES, accuracy, blobs, fit, task

from labelsift.audit.records import NO_LABEL, Labels
from labelsift.engine.method import Method
from labelsift.errors import LabelsiftError


def test_a_loss_that_turns_nan_stops_the_run_with_advice(tmp_path):
    data, training = blobs(), {"optimizer": "sgd", "learning_rate": 1e9}
    with pytest.raises(LabelsiftError, match=r"diverged in epoch 1.*learning_rate"):
        fit(data.x, data.labels, tmp_path / "state", method="cross-entropy", training=training)
    assert not (tmp_path / "state").exists()


def test_the_seed_decides_the_result_and_the_callers_random_state_is_left_alone(tmp_path):
    data, state = blobs(), torch.get_rng_state()
    first, second, other = (
        fit(data.x, data.labels, tmp_path / name, method="dropout-reg", epochs=2, seed=seed)[1]
        for name, seed in zip("abc", (1, 1, 2), strict=True)
    )
    np.testing.assert_equal(first.features, second.features)
    assert not np.allclose(first.features, other.features)
    assert torch.equal(state, torch.get_rng_state())


def test_attributes_share_a_network_and_have_their_own_units_and_history(tmp_path):
    data = blobs(outsiders=0)
    parity = np.where(np.arange(320) < 200, data.true % 2, NO_LABEL)
    labels = [data.labels, Labels.plain(parity, 2)]
    network, trained = fit(data.x, labels, tmp_path / "state", method="a2nl")
    assert accuracy(network) > 0.95
    np.testing.assert_equal(
        network(torch.from_numpy(data.x))[1][1].argmax(1).numpy(), data.true % 2
    )
    assert [units.shape[1:] for units in trained.noise_units] == [(4, 4), (2, 2)]
    rows = [(row["epoch"], row["attribute"]) for rows in trained.history for row in rows]
    assert rows == [(epoch, attribute) for attribute in (0, 1) for epoch in range(1, 9)]


def test_an_observer_sees_each_epochs_flags_and_features_and_changes_nothing(tmp_path):
    data, seen = blobs(), []

    def observe(epoch, learner):
        seen.append((int(learner.methods[0].flagged.sum()), learner.snapshots[0].features()))

    _, watched = fit(data.x, data.labels, tmp_path / "watched", observe, method="iterative")
    _, alone = fit(data.x, data.labels, tmp_path / "alone", method="iterative")
    assert [count for count, _ in seen] == [row["flagged"] for row in alone.history[0]]
    np.testing.assert_equal(seen[-1][1].numpy(), alone.features)
    assert watched.history == alone.history


def test_trusted_labels_overrule_given_ones_and_balance_evens_the_classes():
    labels = Labels.plain(np.array([0, 0, 0, 0, 0, NO_LABEL]), CLASSES)
    labels = replace(labels, trusted=np.array([-1, -1, -1, 2, CLASSES, -1]))
    method = Method(task(labels, balance=True))
    assert method.labels.tolist() == [0, 0, 0, 2, NO_LABEL, NO_LABEL]
    assert method.weights.tolist() == pytest.approx([2 / 3, 2 / 3, 2 / 3, 2, 0, 0])


@pytest.mark.parametrize(("count", "batch_size"), [(2, 16), (3, 2), (17, 16), (129, 128)])
def test_an_epoch_has_every_row_once_and_no_batch_of_one(count, batch_size):
    method = Method(task(blobs().labels))
    batches = method.sampler(torch.arange(count), batch_size, torch.Generator())
    assert sorted(torch.cat(batches).tolist()) == list(range(count))
    assert min(map(len, batches)) >= 2

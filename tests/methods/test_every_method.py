import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from toy_training import CLASSES, accuracy, blobs, fit

from labelsift.audit.records import NO_LABEL, Labels
from labelsift.config import Settings
from labelsift.errors import LabelsiftError
from labelsift.methods import METHODS, check_labels, check_settings
from labelsift.models.network import rebuild_network


@pytest.mark.parametrize("method", METHODS)
def test_it_learns_and_leaves_a_network_that_can_be_stored(method, tmp_path):
    data, epochs = blobs().trusting(slice(60)), []
    network, trained = fit(
        data.x, data.labels, tmp_path / "state", lambda e, _: epochs.append(e), method=method
    )
    rebuilt = rebuild_network(json.loads(json.dumps(network.architecture))).eval()
    rebuilt.load_state_dict(network.state_dict())
    assert accuracy(rebuilt) > 0.95
    np.testing.assert_allclose(
        rebuilt(torch.from_numpy(data.x))[0].detach(), trained.features, 0, 1e-4
    )
    assert epochs == [row["epoch"] for row in trained.history[0]] == list(range(1, 9))


@pytest.mark.parametrize("method", METHODS)
def test_it_takes_unlabelled_rows_groups_tiny_classes_and_two_attributes(method, tmp_path):
    data = blobs(60).trusting(slice(20))
    given = data.labels.given.copy()
    given[::7], given[-1] = NO_LABEL, CLASSES
    trusted = np.where(data.labels.trusted == CLASSES, CLASSES + 2, data.labels.trusted)
    awkward = Labels(given, CLASSES + 2, trusted, np.arange(60) // 3)  # one class is empty
    options = {"epochs": 3, "balance": True}
    network, trained = fit(
        data.x, [awkward, data.labels], tmp_path / "state", method=method, **options
    )
    assert all(logits.isfinite().all() for logits in network(torch.from_numpy(data.x))[1])
    for verdicts in filter(None, trained.verdicts):
        np.testing.assert_allclose(verdicts.probabilities.sum(1), 1, atol=1e-5)


@pytest.mark.parametrize("method", ["auto", "iterative", "a2nl"])
def test_a_detector_finds_planted_noise_and_names_the_true_class(method, tmp_path):
    data = blobs(600, flipped=0.25, outsiders=0)
    (verdicts,) = fit(data.x, data.labels, tmp_path / "state", method=method)[1].verdicts
    mislabeled = verdicts.probabilities.argmax(1) == 1
    assert (mislabeled == data.noisy).mean() > 0.95
    assert (verdicts.suggested == data.true)[mislabeled & data.noisy].mean() > 0.98


@pytest.mark.parametrize("method", ["auto", "iterative", "a2nl"])
def test_trusted_rows_get_the_verdict_that_is_known_however_they_look(method, tmp_path):
    data = blobs(flipped=0, outsiders=0)
    given, trusted = data.labels.given.copy(), data.labels.trusted.copy()
    given[0], trusted[:3] = 3, [3, 2, CLASSES]
    labels = replace(data.labels, given=given, trusted=trusted)
    (verdicts,) = fit(data.x, labels, tmp_path / "state", method=method)[1].verdicts
    np.testing.assert_allclose(verdicts.probabilities[:3], np.eye(3), atol=1e-5)
    assert verdicts.suggested[1] == 2


@pytest.mark.parametrize(
    ("options", "n_classes", "message"),
    [
        ({"method": "a2ml"}, 2, "Unknown method 'a2ml'.*a2nl"),
        ({"method": "joint-cnns"}, 2, "needs trusted labels.*--trusted"),
        ({"method": "distillation"}, 2, "needs trusted labels.*--trusted"),
        ({"method": "a2nl"}, 2001, "up to 2,000 classes"),
        ({"method": "forward"}, 2001, "up to 2,000 classes"),
        ({"mode": "scratch", "precision": "int8"}, 2, "int8"),
    ],
)
def test_what_cannot_work_is_refused_before_training(options, n_classes, message):
    with pytest.raises(LabelsiftError, match=message):
        check_settings(settings := Settings(**options))
        check_labels(settings, [Labels.plain(np.arange(n_classes), n_classes)])

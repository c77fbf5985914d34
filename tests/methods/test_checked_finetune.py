from dataclasses import replace

import numpy as np
import pytest
import torch
from made_up_features import classes_of, flipped_evenly
from toy_training import CPU, pictures

from labelsift import methods
from labelsift.audit.records import NO_LABEL, Labels
from labelsift.config import Settings
from labelsift.engine.images import TrainingImages
from labelsift.errors import LabelsiftError
from labelsift.methods import checked_finetune, held_out_check
from labelsift.methods.held_out_check import HeldOutCheck, best_of, check
from labelsift.models.network import build_network

HELD_OUT = np.arange(400) % 5 == 0


@pytest.fixture(scope="module")
def checks():
    """Of weak features, of better ones, and of the weak ones with the training labels memorised."""
    weak, true = classes_of([100] * 4, distance=2.5)
    given = flipped_evenly(true, 0.2)
    memorised = weak + 5 * np.eye(weak.shape[1], dtype=np.float32)[given] * ~HELD_OUT[:, None]
    candidates = {"weak": weak, "better": classes_of([100] * 4)[0], "memorised": memorised}
    problem = methods.Problem(weak, [Labels.plain(given, 4)], Settings(), CPU, None)
    return {name: check(features, problem, HELD_OUT) for name, features in candidates.items()}


def test_better_features_are_chosen_and_those_that_only_memorised_are_not(checks):
    assert best_of([checks["weak"], checks["memorised"], checks["better"]]) == 2
    assert best_of([checks["weak"], checks["memorised"]]) == 0


def test_a_gain_within_chance_keeps_the_first_candidate():
    first, lucky, steady = ([0, 0, 0, 0], [2, -1, 1, -1], [0.2, 0.2, 0.2, 0.2])
    first, lucky, steady = (HeldOutCheck(np.array(row), [], []) for row in (first, lucky, steady))
    assert (best_of([first, lucky]), best_of([first, steady])) == (0, 1)


def test_groups_too_large_to_hold_out_are_refused_before_training(tmp_path):
    labels = replace(Labels.plain(np.arange(40) % 2, 2), groups=np.arange(40) // 20)
    problem = methods.Problem(None, [labels], Settings(mode="finetune"), CPU, tmp_path / "state")
    with pytest.raises(LabelsiftError, match="too few images or groups"):
        methods.train(problem)


@pytest.mark.parametrize("best", [0, 1, 2])
def test_the_stored_network_and_classifier_are_the_chosen_ones(best, monkeypatch, tmp_path):
    *images, labels = pictures(tmp_path)
    tiny = Settings(mode="scratch", backbone="conv6-narrow", image_size=8)
    network, taught = build_network(tiny, [2]), []
    monkeypatch.setattr(checked_finetune, "network_for", lambda _: network)
    monkeypatch.setattr(held_out_check, "check", lambda *_: HeldOutCheck(np.zeros(0), [2.0], [0.9]))
    monkeypatch.setattr(held_out_check, "best_of", lambda _: best)
    inputs = TrainingImages(*images, network.preprocessing)
    settings = replace(tiny, mode="finetune", epochs=2, precision="float32")
    problem = methods.Problem(inputs, [labels], settings, CPU, tmp_path / "state")
    problem = replace(problem, observe=lambda _, learner: taught.append(learner.methods[0].labels))
    trained = methods.train(problem)
    assert (taught[0] == NO_LABEL).sum() == len(inputs) // 5
    np.testing.assert_allclose(trained.features_of(inputs), trained.features, atol=1e-4)
    assert np.array_equal(trained.features, trained.early_features) == (best < 2)
    calibrated = methods.judge(problem, trained, 0)
    plain = methods.judge(problem, replace(trained, logit_factors=None), 0)
    features = torch.from_numpy(trained.features)
    torch.testing.assert_close(
        calibrated.head.logits_and_cues(features)[0], 2 * plain.head.logits_and_cues(features)[0]
    )
    assert calibrated.noise_interval[1] >= 0.9

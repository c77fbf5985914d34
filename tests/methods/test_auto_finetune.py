from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from made_up_features import classes_of, flipped_evenly
from toy_training import CPU, pictures

from labelsift import methods
from labelsift.audit import audit
from labelsift.audit.records import NO_LABEL, Labels
from labelsift.config import Settings
from labelsift.engine.images import TrainingImages
from labelsift.methods import auto_finetune, held_out_check
from labelsift.methods.held_out_check import HeldOutCheck, check
from labelsift.models.network import build_network


def test_held_out_labels_reward_better_features_and_not_memorised_ones():
    weak, true = classes_of([100] * 4, distance=2.5)
    given, held_out = flipped_evenly(true, 0.2), np.arange(400) % 5 == 0
    memorised = classes_of([100] * 4, distance=0)[0]
    memorised[~held_out, given[~held_out]] += 6
    problem = methods.Problem(weak, [Labels.plain(given, 4)], Settings(), CPU, None)
    by_memorised, by_weak, by_better = (
        check(features, problem, held_out)[0].hits
        for features in (memorised, weak, classes_of([100] * 4)[0])
    )
    assert by_memorised < by_weak < by_better == (given == true)[held_out].sum()


def test_confidence_is_raised_to_that_of_the_pretrained_features_and_never_lowered():
    timid, sure = (HeldOutCheck(scale * torch.eye(3), 3) for scale in (2, 3))
    assert timid.logit_factor_to_match(sure) == pytest.approx(1.5, abs=1e-3)
    assert sure.logit_factor_to_match(timid) == pytest.approx(1, abs=1e-3)


def tiny_fine_tuning(monkeypatch, tmp_path):
    """Return a small network that stands in for a pretrained one, and the problem of tuning it."""
    *images, labels = pictures(tmp_path)
    tiny = Settings(mode="scratch", backbone="conv6-narrow", image_size=8)
    network = build_network(tiny, [2])
    monkeypatch.setattr(auto_finetune, "network_for", lambda _: network)
    inputs = TrainingImages(*images, network.preprocessing)
    settings = replace(tiny, mode="finetune", epochs=2, precision="float32")
    pretrained = classes_of([24, 24])[0]  # unlike the network's, so that a mix-up shows
    return network, methods.Problem(inputs, [labels], settings, CPU, tmp_path / "state", pretrained)


def test_with_groups_too_large_to_hold_out_fine_tuning_is_kept_unchecked(monkeypatch, tmp_path):
    network, problem = tiny_fine_tuning(monkeypatch, tmp_path)
    problem = replace(problem, labels=[replace(problem.labels[0], groups=np.arange(48) // 16)])
    pretrained = deepcopy(network.body.state_dict())
    trained = methods.train(problem)
    assert not all(map(torch.equal, pretrained.values(), network.body.state_dict().values()))
    np.testing.assert_allclose(trained.features_of(problem.inputs), trained.features, atol=1e-4)
    assert len(methods.judge(problem, trained, 0).verdicts.kinds) == 48


@pytest.mark.parametrize("kept", [False, True])
def test_fine_tuning_is_kept_and_calibrated_unless_it_loses(kept, monkeypatch, tmp_path):
    network, problem = tiny_fine_tuning(monkeypatch, tmp_path)
    inputs, (labels,), taught = problem.inputs, problem.labels, []
    checks = iter([HeldOutCheck(2 * torch.eye(2), 5), HeldOutCheck(torch.eye(2), 4 + kept)])
    monkeypatch.setattr(held_out_check, "check", lambda *_: [next(checks)])
    problem = replace(problem, observe=lambda _, learner: taught.append(learner.methods[0].labels))
    pretrained = deepcopy(network.body.state_dict())
    trained = methods.train(problem)

    assert (taught[0] == NO_LABEL).sum() == len(inputs) // 5
    unchanged = all(map(torch.equal, pretrained.values(), network.body.state_dict().values()))
    assert unchanged == (not kept)
    np.testing.assert_allclose(trained.features_of(inputs), trained.features, atol=1e-4)
    result = methods.judge(problem, trained, 0)
    logits, plain_logits = (
        head.logits_and_cues(torch.from_numpy(trained.features))[0]
        for head in (result.head, audit(trained.features, labels).head)
    )
    torch.testing.assert_close(logits, (1 + kept) * plain_logits, atol=1e-3, rtol=1e-3)
    frozen = audit(problem.pretrained_features, labels).verdicts
    np.testing.assert_allclose(result.verdicts.probabilities, frozen.probabilities, atol=1e-3)

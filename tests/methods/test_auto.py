import numpy as np
import pytest
import torch
from toy_training import CLASSES, blobs, task

from labelsift.audit.records import Labels
from labelsift.engine.method import Snapshot
from labelsift.methods.auto import Auto


def audited(method, features):
    snapshot = Snapshot(method.schedule[0], lambda: torch.as_tensor(features), None, None)
    method.after_epoch(snapshot)
    return method.chances[:, 0].clone()


def test_features_that_have_memorised_a_label_do_not_raise_the_trust_in_it():
    data = blobs(flipped=0.2, outsiders=0)
    method = Auto(task(data.labels, mode="scratch", auto={"doubt": 1.0}))  # nothing is withheld
    first = audited(method, data.x)
    assert (method.flagged.numpy() == data.noisy).mean() > 0.95
    memorised = data.x + 40 * np.eye(data.x.shape[1], dtype=np.float32)[10 + data.labels.given]
    assert (audited(method, memorised) <= first).all()


def test_a_withheld_label_can_be_cleared_by_better_features():
    data = blobs(flipped=0, outsiders=0)
    method, misleading = Auto(task(data.labels, mode="scratch")), data.x.copy()
    misleading[0] = data.x[1]
    assert audited(method, misleading)[0] < 0.5
    audited(method, data.x)
    assert audited(method, data.x)[0] > 0.5


def test_the_loss_of_a_clean_a_mislabeled_and_an_outside_row():
    labels = Labels.plain(np.zeros(3, np.int64), CLASSES)
    method = Auto(task(labels, auto={"contrastive_weight": 0, "push_weight": 0.5}))
    method.chances.copy_(torch.eye(3))
    method.looks[:, 0], method.look_chances[:, 0] = 2, 1
    chances = torch.tensor([0.4, 0.3, 0.2, 0.1])
    loss = method.loss(torch.ones(3, 2), chances.log().repeat(3, 1), method.labels, torch.arange(3))
    by_row = -np.log(0.4), -np.log(0.2), -0.5 * np.log([0.4, 0.3, 0.2, 0.1]).mean()
    assert float(loss) == pytest.approx(np.mean(by_row), abs=1e-5)

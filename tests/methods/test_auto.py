import numpy as np
import pytest
import torch
from toy_training import CLASSES, blobs, task

from labelsift.audit.records import Labels
from labelsift.engine.method import Snapshot
from labelsift.methods.auto import Auto
from labelsift.methods.auto_finetune import AutoFinetune


def audited(method, features):
    snapshot = Snapshot(method.schedule[0], lambda: torch.as_tensor(features), None, None)
    method.after_epoch(snapshot)
    return method.probabilities[:, 0].clone()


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


def test_the_loss_of_a_clean_a_mislabeled_a_supported_a_protected_and_an_outside_row():
    labels = Labels.plain(np.array([1, 1, 0, 1, 1]), CLASSES)
    method = Auto(task(labels, mode="scratch", auto={"push_weight": 0.5}))
    method.audits += 1
    method.probabilities.copy_(torch.eye(3)[[0, 1, 1, 1, 2]])
    method.candidates[:], method.candidate_probabilities[:] = (
        torch.arange(4),
        torch.tensor([0, 0, 0.9, 0.1]),
    )
    method.outputs[:, 1], method.protected[3] = 1, True
    probabilities = torch.tensor([0.45, 0.35, 0.1, 0.1])  # support begins at 0.4
    loss = method.loss(
        torch.ones(5, 2), probabilities.log().repeat(5, 1), method.labels, torch.arange(5)
    )
    targets = [[0, 1, 0, 0], [0] * 4, [0.4, 0.6, 0, 0], [0, 1, 0, 0], [0.5 / 4] * 4]
    assert float(loss) == pytest.approx(-(targets @ np.log(probabilities.numpy())).mean(), abs=1e-5)


def test_an_image_whose_label_is_withheld_does_not_turn_into_an_outsider():
    data = blobs(flipped=0.15, outsiders=0)
    method = Auto(task(data.labels, mode="scratch"))
    audited(method, data.x)
    drifted = data.x.copy()
    drifted[data.noisy, :CLASSES] = 0  # away from every class
    for _ in range(2):
        audited(method, drifted)
    assert (method.probabilities[data.noisy].argmax(1) == 1).float().mean() > 0.95
    fresh = Auto(task(data.labels, mode="scratch"))
    audited(fresh, drifted)
    assert (fresh.probabilities[data.noisy].argmax(1) == 2).float().mean() > 0.5


def test_weak_features_still_lead_to_doubt():
    data = blobs(2000, flipped=0.4, outsiders=0)
    weak = data.x + np.random.default_rng(1).normal(0, 7, data.x.shape).astype(np.float32)
    method = Auto(task(data.labels, mode="scratch", auto={"warm_up": 0.3}))
    flagged = audited(method, weak).numpy() < 0.5
    assert flagged[data.noisy].mean() > 0.5 > flagged[~data.noisy].mean()


def test_fine_tuning_learns_the_squared_posterior_and_trusted_classes():
    trusted = np.array([-1, -1, -1, 2, -1])
    labels = Labels(np.array([0, 0, 0, 0, -1]), CLASSES, trusted, np.arange(5))
    method = AutoFinetune(task(labels, mode="finetune", auto={"push_weight": 0.5}))
    verdicts = [[1, 0, 0], [0.2, 0.8, 0], [0, 0, 1], [0, 1, 0], [0.5, 0, 0.5]]
    method.probabilities.copy_(torch.tensor(verdicts))
    method.candidates[:] = torch.arange(4)
    method.candidate_probabilities[:] = torch.tensor([0.2, 0, 0.6, 0.2])
    probabilities = torch.tensor([0.4, 0.3, 0.2, 0.1])
    loss = method.loss(None, probabilities.log().repeat(5, 1), method.labels, torch.arange(5))
    targets = [[1, 0, 0, 0], [1 / 11, 0, 9 / 11, 1 / 11], [0.5 / 4] * 4, [0, 0, 1, 0], [0] * 4]
    assert float(loss) == pytest.approx(-(targets @ np.log(probabilities.numpy())).mean(), abs=1e-5)


def test_among_many_classes_the_mean_outputs_follow_their_classes_through_an_audit():
    random, given = np.random.default_rng(0), np.arange(300) % 30
    method = Auto(task(Labels.plain(given, 30), mode="scratch"))

    def by_class():
        return torch.zeros(300, 30).scatter_add(1, method.candidates.long(), method.outputs)

    def audit_anew():
        audited(method, (random.normal(size=(300, 30)) + 3 * np.eye(30)[given]).astype(np.float32))

    audit_anew()
    before, first_looks = by_class(), method.candidates.clone()
    audit_anew()
    listed = torch.zeros(300, 30).scatter(1, method.candidates[:, :-1].long(), 1)
    assert (method.candidates != first_looks).any()
    torch.testing.assert_close(by_class(), before * listed)

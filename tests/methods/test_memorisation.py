from dataclasses import replace

import numpy as np
import pytest
import torch
from toy_training import CLASSES, CPU, blobs, task

from labelsift.config import Settings
from labelsift.engine.job import Job
from labelsift.engine.method import Snapshot
from labelsift.methods.auto import Auto
from labelsift.methods.memorisation import MemorisationCheck
from labelsift.models.network import build_network

EPOCHS = 20


def outputs(logits):
    return Snapshot(1, None, lambda rows: logits[rows], torch.nn.Identity())


def one_hot(classes):
    return torch.eye(CLASSES)[classes]


def test_learning_the_true_classes_is_not_memorising():
    data = blobs(20_000, flipped=0.4, outsiders=0)
    assert not MemorisationCheck(data.labels, seed=0).has_begun(outputs(9 * one_hot(data.true)))


@pytest.mark.parametrize("flipped", [0.05, 0.4])
def test_learning_a_third_of_the_wrong_labels_is_noticed_even_if_they_are_few(flipped):
    data = blobs(20_000, flipped, outsiders=0)
    check = MemorisationCheck(data.labels, seed=0)
    learned = ~check.held_out.numpy() & (np.arange(20_000) % 3 == 0)
    assert check.has_begun(outputs(9 * one_hot(np.where(learned, data.labels.given, data.true))))


def test_a_few_wild_outputs_are_not_taken_for_memorising():
    data = blobs(20_000, flipped=0.4, outsiders=0)
    check, logits = MemorisationCheck(data.labels, seed=0), one_hot(data.true)
    wild = check.held_out.nonzero()[:5, 0]
    logits[wild] = -1000 * one_hot(data.labels.given[wild])
    assert not check.has_begun(outputs(logits))


def test_whole_groups_are_held_out_and_no_trusted_label():
    labels = replace(blobs(3000).trusting(np.arange(1000)).labels, groups=np.arange(3000) // 4)
    held_out = MemorisationCheck(labels, seed=0).held_out.numpy()
    assert held_out.sum() == 200
    assert not held_out[:1000].any()
    assert not np.isin(labels.groups[held_out], labels.groups[~held_out]).any()


def trained(data, checkpoint, observe=None, **options):
    """Train `auto` as from scratch, on features so that it takes a second."""
    settings = Settings(epochs=EPOCHS, **options)
    network = build_network(settings, [CLASSES], data.x.shape[1])
    job = Job(network, data.x, [data.labels], settings, CPU, checkpoint)
    method = Auto(*job.tasks())
    job.run([method], observe)
    return method


@pytest.fixture
def memorable():
    """Each row also has random features, by which a network can tell it from all others."""
    data = blobs(1200, flipped=0.3, outsiders=0)
    random = np.random.default_rng(1).normal(size=(1200, 600)).astype(np.float32)
    return replace(data, x=np.hstack([data.x, random]))


def test_a_network_that_memorises_early_is_audited_early(memorable, tmp_path):
    early = trained(memorable, tmp_path / "early", auto={"interval": 1.0})
    late = trained(memorable, tmp_path / "late", auto={"interval": 1.0, "warm_up": 0.5})
    assert early.schedule[0] <= 3
    found_early, found_late = (one.flagged[memorable.noisy].float().mean() for one in (early, late))
    assert found_early > 0.5 > found_late


def test_a_network_that_cannot_memorise_is_audited_only_at_the_end(tmp_path):
    data = blobs(8000, flipped=0.3, outsiders=0)
    data = replace(data, x=data.x[:, :CLASSES].copy())
    method = trained(data, tmp_path / "checkpoint", training={"feature_size": 8, "batch_size": 500})
    assert list(method.schedule) == [EPOCHS]
    assert method.flagged.any()


def test_a_resumed_run_keeps_the_epoch_of_its_first_audit(memorable, tmp_path):
    def interrupt(epoch, learner):
        if epoch == 5:
            raise KeyboardInterrupt

    options = {"auto": {"interval": 0.5}}
    with pytest.raises(KeyboardInterrupt):
        trained(memorable, tmp_path / "interrupted", interrupt, **options)
    resumed, whole = (
        trained(memorable, tmp_path / name, **options) for name in ("interrupted", "whole")
    )
    assert resumed.schedule == whole.schedule
    torch.testing.assert_close(resumed.probabilities, whole.probabilities)


def test_held_out_labels_are_taught_only_from_the_first_audit_on(memorable):
    method = Auto(task(memorable.labels))

    def taught():
        logits = torch.zeros(1200, CLASSES, requires_grad=True)
        method.loss(None, logits, method.labels, torch.arange(1200)).backward()
        return logits.grad.abs().sum(1) > 0

    assert (~taught()).sum() == 120
    assert torch.equal(~taught(), method.memorisation.held_out)
    method.audits += 1
    assert taught().all()


@pytest.mark.parametrize(("count", "auto", "first"), [(900, {}, 6), (1200, {"warm_up": 0.5}, 10)])
def test_a_small_set_or_a_given_warm_up_has_a_fixed_schedule(count, auto, first):
    method = Auto(task(blobs(count).labels, auto=auto))
    assert method.memorisation is None
    assert method.schedule[0] == first

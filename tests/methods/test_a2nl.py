import numpy as np
import pytest
import torch
from toy_training import CLASSES, blobs, fit, task

from labelsift.audit.records import Labels
from labelsift.engine.method import Snapshot
from labelsift.methods.a2nl import A2NL

STAGES = {"units": 3, "warm_up": 0.25, "unit_length": 0.1, "rounds": 3, "round_length": 0.1}


def method_with(**settings):
    method = A2NL(task(blobs(400, 0, 0).labels, epochs=20, a2nl=STAGES | settings))
    method.progress = 0.0
    return method


@torch.no_grad()
def stages(method, accuracy=lambda epoch: 1):
    """(units, round) in each epoch, if held-out accuracy is as given."""

    def snapshot(epoch):
        def logits(rows):
            wrong = torch.arange(len(rows)) >= accuracy(epoch) * len(rows)
            return torch.eye(CLASSES)[(method.labels[rows] + wrong) % CLASSES]

        return Snapshot(epoch, None, logits, torch.nn.Identity())

    figures = [method.after_epoch(snapshot(epoch)) for epoch in range(1, 21)]
    return [(row["units"], row["round"]) for row in figures]


def test_units_come_one_by_one_and_then_the_rounds():
    expected = [(1, 0)] * 5 + [(2, 0)] * 2 + [(3, 0)] * 2 + [(3, 1)] * 2 + [(3, 2)] * 2
    assert stages(method_with(held_out=0)) == expected + [(3, 3)] * 7


def test_a_unit_comes_sooner_when_held_out_accuracy_stalls():
    rising = stages(method_with(warm_up=0.5, held_out=0.25), lambda epoch: epoch / 20)
    stalled = stages(method_with(warm_up=0.5, held_out=0.25), lambda epoch: min(epoch, 2) / 20)
    assert (rising.count((1, 0)), stalled.count((1, 0))) == (10, 5)


@pytest.mark.parametrize(("later", "last_round"), [(0.8, 3), (0.5, 1)])
def test_rounds_stop_when_one_does_harm_and_held_out_labels_then_return(later, last_round):
    method = method_with(held_out=0.25)
    rows = method.held_out.nonzero().flatten()

    def teaches():
        logits = torch.zeros(len(rows), CLASSES, requires_grad=True)
        method.loss(None, logits, method.labels[rows], rows).backward()
        return bool(logits.grad.any())

    assert not teaches()
    seen = stages(method, lambda epoch: 0.1 * min(epoch, 8) if epoch < 10 else later)
    assert seen[-1] == (3, last_round)
    assert teaches()


def test_an_annealed_unit_learns_pair_flips(tmp_path):
    data = blobs(2000, 0, 0)
    given = (data.true + (np.random.default_rng(1).random(2000) < 0.3)) % CLASSES
    labels = Labels.plain(given, CLASSES)
    options = {"method": "a2nl", "epochs": 20}
    (units,) = fit(data.x, labels, tmp_path / "state", **options)[1].noise_units
    classes = np.arange(CLASSES)
    pairs = np.eye(CLASSES, dtype=bool)[(classes + 1) % CLASSES]
    # Without annealing, the pairs get 0.3 and the other entries 0.23.
    assert units[1][pairs].min() > 0.55
    assert units[1][~pairs].max() < 0.2


@pytest.mark.parametrize("rejected", [100, 300])
def test_the_decay_falls_however_many_labels_the_network_rejects(rejected):
    def penalty(progress):
        method, row = method_with(held_out=0), torch.tensor([0])
        method.units.add_unit()
        method.progress, method.rejected[-rejected:] = progress, True
        sure = 50 * torch.eye(CLASSES)[:1]  # so that the penalty is all of the loss
        return method.loss(None, sure, method.labels[row], row).item()

    assert penalty(1) == pytest.approx(0.01 * penalty(0), rel=1e-3)


@pytest.mark.parametrize(("optimizer", "ratio"), [("sgd", 0.25), ("adamw", 1)])
def test_under_sgd_the_units_slow_down_with_the_batches_of_a_small_set(optimizer, ratio):
    def rate(count):
        method = A2NL(task(blobs(count, 0, 0).labels, training={"optimizer": optimizer}))
        return method.param_groups()[0]["lr"]

    assert rate(4096) == rate(1024)  # both in batches of 128
    assert rate(256) == pytest.approx(ratio * rate(1024))


def test_a_round_trains_on_the_mean_of_past_outputs_plus_the_label_at_alpha_to_the_t():
    method, row = method_with(units=1, rounds=2, held_out=0), torch.tensor([0])
    older, newer = torch.tensor([[0.1, 0.7, 0.1, 0.1], [0.4, 0.2, 0.2, 0.2]])
    for probabilities in (older, newer):
        method.loss(None, probabilities.log()[None], method.labels[row], row)
    assert stages(method)[-1] == (1, 2)
    mean, label = (0.7 * older + newer) / 1.7, torch.eye(CLASSES)[0]
    torch.testing.assert_close(method.targets[0], (mean + 0.64 * label) / 1.64)

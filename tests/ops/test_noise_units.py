from math import log

import numpy as np
import pytest
import torch
from scipy.optimize import brentq

from labelsift.nn import NoiseUnits, recursive_targets
from labelsift.ops.noise_units import project_on_simplex

LOGITS = torch.tensor([[0.9, 0.1], [0.9, 0.1]]).log()
LABELS = torch.tensor([0, 1])


@pytest.fixture
def units():
    """Through the second unit, (0.9, 0.1) becomes (0.56, 0.44). The third is not yet added."""
    units = NoiseUnits(n_classes=2, n_units=3)
    units.learned.data = torch.tensor([[[0.6, 0.4], [0.2, 0.8]], [[0.0, 1.0], [0.0, 1.0]]])
    units.add_unit()
    return units


def test_each_sample_takes_the_active_unit_most_confident_in_its_label(units):
    np.testing.assert_allclose(units(LOGITS, LABELS).detach(), [[0.9, 0.1], [0.56, 0.44]], 1e-5)
    assert units.loss(LOGITS, LABELS).tolist() == pytest.approx([-log(0.9), -log(0.44)], abs=1e-5)


def test_recursive_targets_and_their_loss_by_hand(units):
    targets = recursive_targets(units(LOGITS, LABELS).detach(), LABELS, 0.8)
    np.testing.assert_allclose(targets, np.array([[1.7, 0.1], [0.56, 1.24]]) / 1.8, 1e-5)
    expected = -(0.56 * log(0.56) + 1.24 * log(0.44)) / 1.8
    assert units.loss(LOGITS, LABELS, targets)[1].item() == pytest.approx(expected, abs=1e-5)


def test_decay_grows_with_each_unit(units):
    assert units.penalty(0.1).item() == pytest.approx(0.05 * 1.2)
    units.add_unit()
    assert units.penalty(0.1, growth=3).item() == pytest.approx(0.05 * 1.2 + 0.15 * 2)


def test_decay_spreads_a_unit_and_leaves_the_first_and_the_unused_alone():
    units = NoiseUnits(n_classes=4, n_units=3)
    units.add_unit()
    before = units.learned.detach().clone()
    units.penalty(1.0).backward()
    torch.optim.SGD(units.parameters(), lr=0.1).step()
    units.project()
    identity, learned = units.matrices().detach()
    assert torch.equal(identity, torch.eye(4))
    assert learned.trace() < before[0].trace() - 0.2
    np.testing.assert_allclose(learned.sum(1), 1, rtol=1e-6)
    np.testing.assert_allclose(units.learned[1].detach(), before[1], atol=1e-6)


def test_decay_spreads_a_unit_under_adam_too():
    units = NoiseUnits(n_classes=10, n_units=2)
    units.add_unit()
    optimizer = torch.optim.AdamW(units.parameters(), lr=0.01, weight_decay=0)
    for _ in range(50):
        optimizer.zero_grad()
        units.penalty(1.0).backward()
        optimizer.step()
        units.project()
    assert units.matrices()[1].diag().max() < 0.5


def test_a_new_unit_is_chosen_for_a_label_that_the_network_rejects():
    units = NoiseUnits(n_classes=2, n_units=2)
    units.add_unit()
    units.loss(LOGITS, LABELS).sum().backward()
    assert units.learned.grad[0, 0, 1] < 0


def test_projection_equals_the_solution_of_its_optimality_condition():
    for row in np.random.default_rng(0).normal(size=(50, 7)):
        shift = brentq(lambda s, row=row: (row - s).clip(0).sum() - 1, -10, 10)
        actual = project_on_simplex(torch.from_numpy(row))
        np.testing.assert_allclose(actual, (row - shift).clip(0), atol=1e-9)

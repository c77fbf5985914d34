from math import log

import pytest
import torch

from labelsift.nn import contrastive_loss, reweighted_softmax_loss

# On a line: two clean of class 0, one clean of class 1, a noisy one of each class.
POINTS = torch.tensor([[0.0], [0.4], [1.0], [0.1], [0.2]])
LABELS = torch.tensor([0, 0, 1, 0, 1])
NOISY = torch.tensor([False, False, False, True, True])
# The similar pair is 0.4 apart. Dissimilar: 1.0, 0.6 between classes; 0.1, 0.3, 0.9 from the
# first noisy point; 0.2, 0.2, 0.8 from the second. The two noisy points form no pair.
SHORTFALLS = [0, 0.4, 0.9, 0.7, 0.1, 0.8, 0.8, 0.2]


def test_reweighted_softmax_by_hand():
    logits = torch.tensor([[0.5, 0.5], [0.2, 0.8], [0.9, 0.1]]).log()
    loss = reweighted_softmax_loss(logits, torch.tensor([0, 0, -1]), torch.tensor([1, 0.25, 1]))
    assert loss.item() == pytest.approx(-(log(0.5) + 0.25 * log(0.2)) / 3)


@pytest.mark.parametrize(
    ("options", "push"),
    [
        ({}, sum(SHORTFALLS) / 8),
        ({"squared_hinge": True}, sum(s * s for s in SHORTFALLS) / 8),
        ({"hardest": 0.25}, (0.9 + 0.8) / 2),
        ({"margin": 0.25}, (0.15 + 0.05 + 0.05) / 8),
    ],
)
def test_contrastive_loss_by_hand(options, push):
    loss = contrastive_loss(POINTS, LABELS, NOISY, pull_weight=0.5, **{"margin": 1} | options)
    assert loss.item() == pytest.approx(0.5 * 0.4**2 / 2 + push / 2, abs=1e-5)


def test_mining_keeps_the_most_distant_similar_pair():
    points, nobody = torch.tensor([[0.0], [0.1], [0.5]]), torch.zeros(3, dtype=torch.bool)
    loss = contrastive_loss(points, torch.zeros(3), nobody, hardest=0.3, pull_weight=1)
    assert loss.item() == pytest.approx(0.5**2 / 2)


def test_unlabelled_samples_form_no_pairs():
    assert contrastive_loss(POINTS, torch.full((5,), -1), torch.zeros_like(NOISY)) == 0


@pytest.mark.parametrize("noisy", [NOISY, torch.ones_like(NOISY)])
def test_gradients_are_finite_at_distance_zero_and_without_pairs(noisy):
    points = torch.ones(5, 3, requires_grad=True)
    contrastive_loss(points, LABELS, noisy).backward()
    assert points.grad.isfinite().all()


@pytest.mark.parametrize("hardest", [0.3, 1.0])
def test_the_form_for_a_gpu_gives_the_same_loss_and_gradient(hardest, monkeypatch):
    points = torch.randn(12, 4, generator=torch.Generator().manual_seed(0), requires_grad=True)
    rows = torch.arange(12)

    def loss_and_gradient():
        embeddings = torch.nn.functional.normalize(points)
        loss = contrastive_loss(embeddings, rows % 3, rows < 2, hardest=hardest)
        return loss, torch.autograd.grad(loss, points)

    expected = loss_and_gradient()
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    torch.testing.assert_close(loss_and_gradient(), expected)

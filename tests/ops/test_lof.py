import numpy as np
import pytest
import torch
from sklearn.neighbors import LocalOutlierFactor

from labelsift.ops.lof import PcLOF, gaussian_scaling, local_outlier_factor


def cloud(count, size=6, seed=0):
    return np.random.default_rng(seed).standard_t(4, (count, size))


def oracle(points, k):
    return -LocalOutlierFactor(n_neighbors=k).fit(points).negative_outlier_factor_


@pytest.mark.parametrize(("count", "k"), [(2, 1), (30, 1), (30, 29), (200, 100), (1100, 550)])
def test_lof_equals_scikit_learn(count, k):
    points = cloud(count)
    actual = local_outlier_factor(torch.from_numpy(points), k)
    np.testing.assert_allclose(actual, oracle(points, k), rtol=1e-6)


def test_float32_far_from_the_origin_keeps_its_digits():
    points = (cloud(300) + 1000).astype(np.float32)
    actual = local_outlier_factor(torch.from_numpy(points), 150)
    np.testing.assert_allclose(actual, oracle(points.astype(float), 150), rtol=1e-3)


def test_a_large_class_scored_against_a_sample_is_close_to_the_exact_answer():
    points = cloud(1500)
    actual = local_outlier_factor(torch.from_numpy(points), 750, reference_limit=400)
    assert np.median(np.abs(actual.numpy() / oracle(points, 750) - 1)) < 0.02
    assert np.corrcoef(actual, oracle(points, 750))[0, 1] > 0.99


@pytest.mark.parametrize("k", [0, 5])
def test_an_impossible_k_is_refused(k):
    with pytest.raises(ValueError, match="between 1 and 4"):
        local_outlier_factor(torch.zeros(5, 2), k)


def test_one_deviation_above_the_mean_scales_to_68_percent():
    assert gaussian_scaling(torch.tensor([1.0, 3.0])).tolist() == pytest.approx(
        [0, 0.6827], abs=1e-4
    )


@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.8])
def test_a_given_share_is_what_lies_above_one_half(share):
    scores = torch.from_numpy(cloud(200, 1)[:, 0])
    above = gaussian_scaling(scores, share) > 0.5
    assert above.sum() == round(200 * share)
    assert share == 0 or scores[above].min() > scores[~above].max()


def test_pclof_scales_the_sum_of_lof_within_each_class():
    from scipy.special import erf

    labels = np.arange(80) % 2
    first, second = cloud(80, seed=1), cloud(80, seed=2)
    pclof = PcLOF(80)
    pclof(torch.from_numpy(first), torch.from_numpy(labels))
    actual = pclof(torch.from_numpy(second), torch.from_numpy(labels))
    for rows in (labels == 0, labels == 1):
        total = oracle(first[rows], 20) + oracle(second[rows], 20)
        expected = erf((total - total.mean()) / (total.std() * 2**0.5)).clip(0)
        np.testing.assert_allclose(actual[rows], expected, atol=1e-4)


def test_copies_tiny_classes_and_unlabelled_rows_score_nothing():
    labels = torch.tensor([0] * 20 + [1] * 2 + [2] + [-1] * 20)
    features = torch.from_numpy(cloud(len(labels)))
    features[:20] = 1
    assert not PcLOF(len(labels))(features, labels).any()

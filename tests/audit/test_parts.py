"""The audit's parts against independent oracles."""

import io

import numpy as np
import pytest
from PIL import Image
from scipy.optimize import approx_fprime
from sklearn.datasets import load_sample_image
from sklearn.kernel_ridge import KernelRidge

from labelsift.audit import calibration, ridge
from labelsift.audit.copies import joined, pictures_of
from labelsift.audit.landmarks import LANDMARKS, landmarks_by_class
from labelsift.audit.noise_model import NoiseModel
from labelsift.audit.records import Labels
from labelsift.audit.scores import Scores, one_hot
from labelsift.audit.sphere import Sphere

RNG = np.random.default_rng


@pytest.mark.parametrize("kept_bytes", [0, 2**28])
def test_held_out_scores_are_those_of_kernel_ridge_fitted_without_the_group(
    kept_bytes, monkeypatch
):
    monkeypatch.setattr(ridge, "MOST_KEPT_BYTES", kept_bytes)
    x, y, rows = RNG(0).normal(size=(80, 30)), RNG(1).integers(0, 3, 80), np.arange(80)
    labels, sphere = Labels(y, 3, np.full(80, -1), rows // 4), Sphere.of(x)
    fitted = ridge.Ridge(sphere, rows, labels, seed=0)
    fitted.fix_penalty(0.5)
    seen = []
    for block, scores in fitted.held_out(fitted.moments(one_hot(y, 3))):
        rest = ~np.isin(labels.groups, labels.groups[block])
        assert rest.sum() + len(block) == 80
        oracle = KernelRidge(alpha=0.5, kernel="rbf", gamma=1)  # exp(2 (cos - 1)) on a sphere
        oracle.fit(sphere[rows[rest]], np.eye(4)[y[rest]])
        np.testing.assert_allclose(scores, oracle.predict(sphere[block]), atol=2e-3)
        seen += block.tolist()
    assert sorted(seen) == rows.tolist()


@pytest.mark.parametrize("n_classes", [4, 30])
def test_the_gradient_of_the_calibration_matches_finite_differences(n_classes, monkeypatch):
    labels = Labels.plain(RNG(0).integers(0, n_classes, 200), n_classes)
    scores = Scores.collect([(np.arange(200), RNG(1).random((200, n_classes + 1)) / 3)], labels)
    evidence = calibration.Evidence(RNG(3).random(scores.values.shape), np.full(200, 0.1))
    losses, minimize = [], calibration.minimize
    monkeypatch.setattr(
        calibration,
        "minimize",
        lambda loss, *a, **k: losses.append(loss) or minimize(loss, *a, **k),
    )
    start = calibration.Calibration.untrained(n_classes)
    start.refitted(scores, evidence)
    point = start.parameters + RNG(2).normal(0, 0.3, len(start.parameters))
    numeric = approx_fprime(point, lambda p: losses[0](p)[0], 1e-3)
    np.testing.assert_allclose(losses[0](point)[1], numeric, atol=1e-3)


def test_noise_rates_are_counts_that_leave_the_row_itself_out():
    true, given = np.repeat([0, 1], 500), np.repeat([0, 1, 1], [400, 100, 500])
    labels = Labels.plain(given, 2)
    scores = Scores.collect([(np.arange(1000), np.zeros((1000, 3)))], labels)
    noise = NoiseModel.counted(scores, labels, scores, np.eye(2)[true])
    assert noise.keep == pytest.approx(901 / 1002)
    wrong = 1 - noise.keep  # a hundred prior labels, spread by that rate
    expected = [(99 + 100 * wrong) / 599, (500 + 100 * noise.keep) / 600]
    assert noise.rates[450] == pytest.approx(expected)


def thumbnail(image):
    return np.asarray(image.resize((8, 8), Image.Resampling.BILINEAR)).ravel()


def test_resized_and_recompressed_copies_are_one_picture_and_other_views_are_not():
    photo = Image.fromarray(load_sample_image("china.jpg"))
    views = [photo.crop((left, 50, left + 300, 350)) for left in range(0, 300, 20)]
    views[0].resize((120, 120)).save(saved := io.BytesIO(), "JPEG", quality=60)
    thumbnails = np.array([*map(thumbnail, [*views, Image.open(saved), views[1]])])
    pictures = pictures_of(np.array([*range(len(views) + 1), 1]), thumbnails)
    assert len(set(pictures)) == len(views)
    assert list(pictures[-2:]) == list(pictures[:2])


def test_a_crowd_of_look_alikes_is_not_taken_for_copies():
    thumbnails = (RNG(0).integers(0, 250, 192) + RNG(1).integers(0, 3, (60, 192))).astype(np.uint8)
    assert len(set(pictures_of(np.arange(60), thumbnails))) == 60


def test_groupings_join_through_shared_rows():
    groups = joined(np.array([0, 0, 1, 2, 3]), np.array([-1, 0, 0, -1, -1]))
    assert groups[0] == groups[1] == groups[2]
    assert len(set(groups)) == 3


def test_landmarks_by_class_serve_every_class_and_blend_none():
    sizes = [1, 3, 996, 3000]
    classes = RNG(0).permutation(np.repeat([0, 2, 3, 7], sizes))
    x = RNG(1).normal(size=(4000, 16)) + 30 * np.eye(16)[classes]
    x[classes == 2] = x[classes == 2][0]  # copies
    found = landmarks_by_class(Sphere.of(x), np.arange(4000), classes, seed=0)
    nearest = (found @ Sphere.of(x)[np.arange(4000)].T).argmax(1)
    counts = np.bincount(classes[nearest])[[0, 2, 3, 7]]
    assert counts.min() == 1
    assert counts.sum() <= LANDMARKS
    np.testing.assert_allclose(counts, np.array(sizes) * LANDMARKS / 4000, atol=3)

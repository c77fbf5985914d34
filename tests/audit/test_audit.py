from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics import f1_score

from labelsift.audit import audit, landmarks, ridge
from labelsift.audit.kinds import similar_groups
from labelsift.audit.records import NO_LABEL, Labels
from labelsift.audit.sphere import Sphere
from labelsift.audit.strays import stray_chances

SIZE = 64


def classes_of(sizes, distance=6.0, seed=0):
    true = np.repeat(np.arange(len(sizes)), sizes)
    x = np.random.default_rng(seed).normal(size=(len(true), SIZE)) + distance * np.eye(SIZE)[true]
    return x.astype(np.float32), true


def predicted(found, x):
    return found.head(torch.from_numpy(x))[0].argmax(1).numpy()


@pytest.mark.parametrize("n_classes", [5, 25])
def test_tells_flips_from_outsiders_and_names_the_true_class(n_classes):
    x, true = classes_of([60] * n_classes)
    rng = np.random.default_rng(1)
    kind = rng.choice(3, len(x), p=[0.7, 0.15, 0.15])
    given = np.where(kind == 1, (true + rng.integers(1, n_classes, len(x))) % n_classes, true)
    x[kind == 2] = rng.normal(size=((kind == 2).sum(), SIZE)) * 1.5 * (np.arange(SIZE) >= n_classes)
    found = audit(x, Labels.plain(given, n_classes))
    assert f1_score(kind, found.verdicts.kinds, average=None).min() > 0.85
    assert (found.verdicts.suggested == true)[kind < 2].mean() > 0.97
    np.testing.assert_allclose(found.verdicts.probabilities.sum(1), 1)


def test_clean_labels_get_no_flags_and_strangers_are_still_unknown():
    x, true = classes_of([60] * 5)
    found = audit(x, Labels.plain(true, 5))
    assert not found.verdicts.kinds.any()
    fresh, _ = classes_of([40] * 10, seed=1)
    unknown = found.head(torch.from_numpy(fresh))[1].numpy() > 0.5
    assert unknown[:200].mean() < 0.1
    assert unknown[200:].mean() > 0.9


def test_copies_vouch_for_each_other_only_when_they_are_not_grouped():
    x, true = classes_of([60] * 4, distance=4.5)
    x, given = np.r_[x, np.repeat(x[:1], 8, 0)][1:], np.r_[true, [1] * 8][1:]
    labels = Labels.plain(given, 4)
    assert not (audit(x, labels).verdicts.kinds[-8:] == 1).any()
    grouped = replace(labels, groups=labels.groups.clip(max=len(x) - 8))
    assert (audit(x, grouped).verdicts.kinds[-8:] == 1).all()


def test_trusted_rows_keep_their_class_and_unlabelled_ones_get_a_suggestion():
    x, true = classes_of([40] * 3)
    labels = Labels.plain(true.copy(), 3)
    labels.given[:5] = [NO_LABEL, NO_LABEL, 1, 0, 0]
    labels.trusted[1:5] = [2, 1, 2, 3]
    verdicts = audit(x, labels).verdicts
    assert verdicts.suggested[:4].tolist() == [0, 2, 1, 2]
    np.testing.assert_allclose(verdicts.probabilities[2:5], np.eye(3), atol=1e-6)


def test_a_few_trusted_labels_uncover_a_kind_that_was_labelled_wrongly_throughout():
    x, kind = classes_of([80, 80, 80, 30])
    labels = Labels.plain(kind % 3, 3)
    assert not audit(x, labels).verdicts.kinds[250:].any()
    labels.trusted[240:265] = 3
    assert audit(x, labels).verdicts.kinds[265:].all()


def test_classes_too_small_to_judge_are_named_and_not_flagged():
    x, true = classes_of([80, 80, 3, 40, 12])
    x[true == 4] = x[:160:14] + np.random.default_rng(1).normal(size=(12, SIZE)) * 2
    groups = np.where(true == 3, -1, np.arange(len(x))) + 1  # one sender took all of class 3
    found = audit(x, replace(Labels.plain(true, 5), groups=groups))
    assert found.too_small.tolist() == [2, 3, 4]
    assert not found.verdicts.kinds[true >= 2].any()


@pytest.mark.parametrize("sizes", [[100] * 5, [400, 100]])
def test_labels_that_the_features_say_nothing_about_are_not_judged(sizes):
    x, true = classes_of(sizes, distance=0)
    found = audit(x, Labels.plain(true, len(sizes)))
    assert found.too_small.tolist() == list(range(len(sizes)))
    assert not found.verdicts.kinds.any()


def test_flips_into_a_rare_class_that_hardly_shows_are_not_learned_as_a_class():
    x, true = classes_of([900, 100], distance=0.5)
    given = true ^ (np.random.default_rng(1).random(len(true)) < 0.3)
    fresh, answer = classes_of([900, 100], distance=0.5, seed=2)
    assert (predicted(audit(x, Labels.plain(given, 2)), fresh) == answer).mean() > 0.87


def test_outsiders_that_agree_on_a_label_are_found_and_come_first_among_the_groups():
    x, kind = classes_of([100] * 6 + [20])
    labels = Labels.plain(kind % 6, 6)
    verdict = audit(x, labels).verdicts.kinds
    assert f1_score(kind == 6, verdict == 2) > 0.8
    _, rank = similar_groups(x, labels, verdict == 0, seed=0)
    assert set(kind[rank == 0]) == {6}


def test_a_class_of_two_equal_kinds_has_no_strays():
    x, kind = classes_of([100] * 7)
    assert not audit(x, Labels.plain(kind % 6, 6)).verdicts.kinds.any()


@pytest.mark.parametrize(("size", "flagged"), [(40, False), (80, True)])
def test_a_rare_kind_of_a_class_is_not_called_outsiders(size, flagged):
    x, kind = classes_of([1000] * 6 + [size], distance=12)
    chances = stray_chances(Sphere.of(x), kind % 6, np.ones(len(x), bool), seed=0)
    assert (chances > 0.5).any() == flagged


def test_balance_helps_the_small_classes():
    x, true = classes_of([600, 100, 30], distance=2.5)
    fresh, answer = classes_of([300] * 3, distance=2.5, seed=1)
    plain, balanced = (
        (predicted(audit(x, Labels.plain(true, 3), balance), fresh) == answer).mean()
        for balance in (False, True)
    )
    assert balanced > plain + 0.04


@pytest.mark.parametrize("x", [np.zeros((40, 3)), np.eye(2), np.arange(40.0)[:, None]])
def test_degenerate_features_give_finite_chances(x):
    found = audit(x, Labels.plain(np.arange(len(x)) % 2, 2))
    assert np.isfinite(found.verdicts.probabilities).all()
    assert all(part.isfinite().all() for part in found.head(torch.tensor(x).float()))


def test_among_many_classes_landmarks_by_class_make_a_better_classifier(monkeypatch):
    for module in (landmarks, ridge):
        monkeypatch.setattr(module, "LANDMARKS", 50)  # scarce, as 1,500 are for a large set
    monkeypatch.setattr(landmarks, "ROWS_TO_AVERAGE", 500)
    (x, true), (fresh, _) = (classes_of([20] * 40, 4.0, seed) for seed in (0, 1))

    def accuracy():
        return (predicted(audit(x, Labels.plain(true, 40)), fresh) == true).mean()

    by_class = accuracy()
    monkeypatch.setattr(ridge, "MANY_CLASSES", ())
    assert by_class > accuracy() + 0.03


@pytest.mark.parametrize("n_classes", [15, 20, 35])
def test_even_flips_among_well_separated_classes_are_all_found(n_classes):
    x, true = classes_of([30] * n_classes, distance=16.0)
    rng = np.random.default_rng(1)
    flipped = rng.random(len(x)) < 0.2
    given = np.where(flipped, (true + rng.integers(1, n_classes, len(x))) % n_classes, true)
    assert f1_score(flipped, audit(x, Labels.plain(given, n_classes)).verdicts.kinds == 1) > 0.98

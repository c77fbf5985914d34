"""Junk that is tied to its label, which only names or people can tell from a real minority."""

from dataclasses import replace

import numpy as np
import pytest
from made_up_features import classes_of, flipped_evenly

from labelsift.audit import audit
from labelsift.audit.config import DEFAULTS
from labelsift.audit.junk import find_junk
from labelsift.audit.junk_search import Suspects
from labelsift.audit.names import NO_PHRASE, Names
from labelsift.audit.records import CLEAN, OUT_OF_SET, Labels
from labelsift.audit.sphere import unit

K, CONFIG = 4, DEFAULTS.junk
MAP, TOY, SCENERY, UNNAMED, SHARED = range(K, K + 5)  # the image-text model's axes after the names
AXES = np.eye(40, dtype=np.float32)
CLEAN_X, GIVEN = classes_of([150] * K, shared=6)
LABELS, JUNK = Labels.plain(GIVEN, K), np.arange(len(GIVEN)) % 10 == 0
NONE = np.zeros(len(GIVEN), bool)
X = CLEAN_X.copy()
X[JUNK, 20] += 7  # all maps are alike, and each still looks like its label


def names(junk=JUNK, kind=MAP, naming=1.0, toys=()):
    """Return unit vectors, whose logits differ about as much as those of SigLIP 2 do."""
    images = 0.08 * np.random.default_rng(0).normal(size=(len(GIVEN), 40)) + 2.3 * AXES[SHARED]
    images += naming * AXES[GIVEN] * np.where(junk, 0.4, 1)[:, None]
    images += np.outer(junk, AXES[kind]) * (0.7 if kind == MAP else 1.8)
    images += 0.9 * np.outer(np.isin(GIVEN, toys), AXES[TOY])
    text = 28 * AXES
    return Names(unit(images).astype(np.float32), text[:K], text[[MAP, TOY]], 0, text[[SCENERY]])


def flagged(cue, labels=LABELS, config=CONFIG):
    return find_junk(cue, labels, config).probability > 0.5


def test_names_find_junk_and_say_why_unless_the_phrase_describes_the_class():
    assert (audit(X, LABELS).verdicts.kinds == CLEAN).mean() > 0.98
    result = audit(X, LABELS, names=names(toys=[2]))
    assert ((result.verdicts.kinds == OUT_OF_SET) == JUNK).mean() > 0.99
    assert set(result.junk_phrase[JUNK]) == {0}
    assert result.name_usefulness > 0.9
    assert result.noise_interval[0] < JUNK.mean() < result.noise_interval[1]


def test_junk_that_no_phrase_describes_is_found():
    junk = find_junk(names(kind=UNNAMED), LABELS, CONFIG)
    assert ((junk.probability > 0.5) == JUNK).all()
    assert set(junk.phrase[JUNK]) == {NO_PHRASE}


def test_a_class_that_is_mostly_junk_is_judged_by_its_name():
    junk = (GIVEN == 2) & ~JUNK
    assert (flagged(names(junk)) == junk).all()


def test_an_excluded_phrase_holds_even_where_it_fills_a_class():
    cue = names(GIVEN == 2)
    assert not flagged(cue).any()
    assert (flagged(replace(cue, excluded=1)) == (GIVEN == 2)).all()


def test_wrong_labels_are_no_junk():
    assert not flagged(names(NONE), Labels.plain(flipped_evenly(GIVEN, 0.4), K)).any()


def test_rows_beyond_the_budgets_are_judged_alike():
    small = replace(CONFIG, references=100, regression_rows=200)
    assert (flagged(names(), config=small) == JUNK).all()


def test_names_that_mean_nothing_do_no_harm():
    labels = Labels.plain(flipped_evenly(GIVEN, 0.2), K)
    result = audit(X, labels, names=names(NONE, naming=0))
    assert (result.verdicts.kinds == audit(X, labels).verdicts.kinds).mean() > 0.99
    assert result.name_usefulness < 0.1


def test_a_subject_lost_in_scenery_is_no_junk():
    assert not flagged(names(kind=SCENERY)).any()


def screened(x, cue, config=CONFIG):
    seen = set()

    def read(rows):
        seen.update(rows.tolist())
        return cue.images[rows]

    found = Suspects.of(x, LABELS, 0).screen(LABELS, cue, read, 0, config)
    assert len(seen) == sum(config.sample_sizes)
    return found


def test_a_sample_is_all_that_a_set_without_junk_costs_and_its_plain_junk_is_flagged():
    x, a_map = CLEAN_X.copy(), np.arange(len(GIVEN)) == 7
    x[7, 20] += 7
    found = screened(x, names(a_map, toys=[2]), replace(CONFIG, sample_sizes=(0, 60, 40)))
    assert np.flatnonzero(found.junk.probability > 0.5).tolist() == [7]
    assert found.junk_share < CONFIG.worth_reading
    assert abs(found.accuracy_gain) < 0.01


def test_one_image_of_junk_that_falls_into_the_sample_does_not_have_every_image_read():
    suspects, config = Suspects.of(CLEAN_X, LABELS, 0), replace(CONFIG, sample_sizes=(0, 48, 32))
    places, weights = suspects.draw(0, config)
    assert weights.max() > CONFIG.worth_reading
    cue = names(np.arange(len(GIVEN)) == suspects.rows[places[weights.argmax()]])
    reads = []

    def read(rows):
        reads.append(len(rows))
        return cue.images[rows]

    assert suspects.screen(LABELS, cue, read, 0, config).junk_share < CONFIG.worth_reading
    assert reads == [80, 320]


def test_plain_junk_that_only_the_first_of_two_samples_holds_stays_flagged():
    suspects = Suspects.of(CLEAN_X, LABELS, 0)
    config = replace(CONFIG, sample_sizes=(0, 48, 32), second_sample_sizes=(0, 48, 64))
    places, weights = suspects.draw(0, config)
    row = suspects.rows[places[weights.argmax()]]
    cue, reads = names(np.arange(len(GIVEN)) == row), []

    def read(rows):
        reads.append(row in rows)
        return cue.images[rows]

    junk = suspects.screen(LABELS, cue, read, 0, config).junk
    assert reads == [True, False]
    assert np.flatnonzero(junk.probability > 0.5).tolist() == [row]
    assert np.flatnonzero(junk.phrase >= 0).tolist() == [row]


@pytest.mark.parametrize("kind", [MAP, UNNAMED])
def test_the_sample_notices_junk_that_a_phrase_describes_or_that_lies_far_off(kind):
    x = X.copy()
    x[JUNK, 20] += 7 * (kind == UNNAMED)
    assert CONFIG.worth_reading < screened(x, names(kind=kind)).junk_share < 1.5 * JUNK.mean()


def test_the_sample_shows_what_the_names_add_to_weak_features():
    weak = classes_of([150] * K, distance=2.0)[0]
    assert screened(weak, names(NONE)).accuracy_gain > 0.1
    assert screened(weak, names(NONE, naming=0)).accuracy_gain < CONFIG.worth_trying


@pytest.mark.parametrize(("true_class", "drawn"), [(K, True), (K, False), (None, True)])
def test_drawn_labels_in_one_class_settle_the_same_junk_in_the_others(true_class, drawn):
    labels, asked = Labels.plain(GIVEN, K), np.arange(60)
    labels.trusted[asked] = np.where(JUNK[asked], true_class or 0, 0)
    result = audit(X, replace(labels, drawn=(labels.trusted >= 0) & drawn))
    outside = result.verdicts.probabilities[GIVEN > 0, OUT_OF_SET]
    assert (np.median(outside[JUNK[GIVEN > 0]]) > 0.5) == (true_class == K and drawn)
    assert outside[~JUNK[GIVEN > 0]].mean() < 0.05
    assert (result.prior_verdicts.kinds[asked] == CLEAN).mean() > 0.85


@pytest.mark.parametrize("true_class", [1, K])
def test_a_whole_class_decided_in_bulk_leaves_the_others_alone(true_class):
    x, true = classes_of([150] * K)
    labels = Labels.plain(true, K)
    labels.trusted[true == 0] = true_class
    result = audit(x, labels)
    assert not result.verdicts.kinds[true > 1].any()
    assert result.noise_interval[1] < 0.4

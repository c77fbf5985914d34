"""The model against docs/model.md, written out event by event, and against simulated truth."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch
from made_up_features import classes_of, flipped_evenly
from scipy.special import expit, softmax
from scipy.stats import rankdata

from labelsift.audit import audit, estimation
from labelsift.audit.config import DEFAULTS
from labelsift.audit.estimation import NAMES, prior_model, priors
from labelsift.audit.model import Model, Parameters
from labelsift.audit.neighbours import Disagreement
from labelsift.audit.posterior import Attribution, posterior
from labelsift.audit.records import NO_LABEL, Labels
from labelsift.audit.rounds import Rounds

K = OUTSIDER = 4


def rounds_of(x, labels):
    return Rounds(x, labels, np.array([], int), 0, DEFAULTS)


@pytest.fixture(scope="module")
def case():
    """A model with random parameters, on a set where every part of it is in play."""
    x, true = classes_of([30, 20, 15], distance=3)
    true[:30:2] = 3
    labels = Labels.plain(flipped_evenly(true, 0.2), K)
    rounds, rng = rounds_of(x, labels), np.random.default_rng(0)
    rounds.likeness = replace(rounds.likeness, inseparable=np.array([[0, 3]]))
    cues = {
        "outsider_cues": rng.normal(0, 0.3, (65, 3)),
        "deviation": rng.normal(1, 2, 65),
        "linear_surprise": rng.exponential(size=65),
        "logits": rng.normal(size=(65, K)),
        "junk": rng.random(65) ** 3,
    }
    evidence = rounds.first().evidence.with_cues(**{n: v.astype("f") for n, v in cues.items()})
    means = vars(prior_model(K, DEFAULTS, priors(DEFAULTS)).parameters) | {
        "error_log_odds": torch.tensor(-2.0),
        "look_alike_log_odds": torch.tensor(1.0),
        "outsider_bias": torch.tensor(-4.0),
    }
    drawn = [means[n] + torch.tensor(rng.normal(0, 0.5, means[n].shape)).float() for n in NAMES]
    model = Model(Parameters(*drawn), torch.tensor([1, NO_LABEL, 0, NO_LABEL]), DEFAULTS)
    return model, replace(evidence, disagreement=Disagreement(0.4, 0.3)), labels.given


def written_out(model, evidence, given):
    """Return P(true class, given label) as a sum over every way in which the label can arise."""
    fitted = {name: value.double().numpy() for name, value in vars(model.parameters).items()}
    c, cue = model.config, lambda name: getattr(evidence, name).double().numpy()
    scale = np.dot(c.usual_sharpness, [1, np.log(K)]) / np.exp(fitted["log_temperature"])
    logits = scale * c.asinh_scale * np.arcsinh(cue("scores") / c.asinh_scale)
    p = softmax(logits + fitted["class_bias"] + fitted["logit_weight"] * cue("logits"), axis=1)
    novelty = cue("outsider_cues") @ (c.cue_weights * np.exp(fitted["log_cue_factors"]))
    o, share = expit(fitted["outsider_bias"] + novelty), np.bincount(given) / len(given)

    off, likeness, looks = 1 - np.eye(K), evidence.likeness, expit(fitted["look_alike_log_odds"])
    alike = np.exp(likeness.slope * likeness.means @ likeness.means.T) * off
    is_pair = model.pairs.numpy()[:, None] == range(K)
    odds = {
        "kept": np.eye(K),
        "uniform": np.exp(fitted["error_log_odds"]) * (1 - looks) * off / (K - 1),
        "alike": np.exp(fitted["error_log_odds"]) * looks * alike / alike.sum(1).mean(),
        "pair": np.exp(fitted["pair_log_odds"])[:, None] * is_pair,
    }
    ways = {way: table / sum(odds.values()).sum(1, keepdims=True) for way, table in odds.items()}
    members = (1 - o) * (p @ sum(ways.values()))[range(len(p)), given]
    likelihood = members + o * share[given]

    error = 1 - np.average((p**2).sum(1), weights=1 - o)
    rates = {way: np.average(p @ table.sum(1), weights=1 - o) for way, table in ways.items()}
    unrelated = ways["uniform"] + ways["pair"] * (1 - alike / alike.max(1, keepdims=True))
    random = np.mean(
        ((1 - o) * (p @ unrelated)[range(len(p)), given] + o * share[given]) / likelihood
    )
    sure, hidden = c.sure_mistakes * error**2, c.guess_factor * error
    by_neighbours = 1 - (0.3 / (0.4 - random * 0.6)) ** 2
    shown = c.guess_factor * looks * max(by_neighbours, (rates["alike"] - sure) / error)
    guess = shown + c.expected_share * hidden * (hidden * error / (hidden * error + random)) ** 2
    blame = (sure / rates["alike"]) ** 2
    assert 0.05 < min(blame, guess) < max(blame, guess) < 0.95

    acceptable = np.array([[k == y or {k, y} == {0, 3} for k in range(K)] for y in given])
    surprise = -np.log((p * acceptable).sum(1))
    blend = (1 - c.linear_share) * surprise + c.linear_share * cue("linear_surprise")
    blend += c.doubt_per_deviation * cue("deviation").clip(0)
    doubt = np.sort(surprise)[rankdata(blend, "ordinal").astype(int) - 1]

    joint = np.zeros((len(p), K + 1))
    for row, label in enumerate(given):
        errors = np.zeros(K + 1)
        for true, way in itertools.product(np.flatnonzero(~acceptable[row]), ways):
            real = 1 - blame * (way == "alike")
            errors[true] += (1 - o[row]) * p[row, true] * ways[way][true, label] * real
        not_flipped = (1 - errors.sum() / members[row]) ** (1 - guess)
        right = not_flipped * np.exp(-guess * doubt[row])
        others = p[row] * ~acceptable[row]
        no_class = expit(c.outsider_bias_if_wrong + novelty[row])
        ends = (1 - not_flipped) * errors / errors.sum() + right * np.eye(K + 1)[label]
        ends += (not_flipped - right) * np.r_[(1 - no_class) * others / others.sum(), no_class]
        junk = cue("junk")[row]
        joint[row] = members[row] * (1 - junk) * ends
        joint[row, OUTSIDER] += members[row] * junk + o[row] * share[label]
    return joint


def test_the_posterior_is_the_sum_over_all_events(case):
    (model, evidence, _), joint = case, written_out(*case)
    np.testing.assert_allclose(model.label_probability(evidence), joint.sum(1), rtol=1e-3)
    computed = posterior(model, evidence, Attribution.of(model, evidence), "expected")
    np.testing.assert_allclose(computed, joint / joint.sum(1, keepdims=True), atol=1e-3)


def test_a_known_transition_matrix_is_recovered():
    matrix = np.full((K, K), 0.04)
    matrix[0, 1], matrix[2, 3] = 0.3, 0.15
    matrix[range(K), range(K)] += 1 - matrix.sum(1)
    (x, true), rng = classes_of([600] * K, distance=5), np.random.default_rng(1)
    given = np.array([rng.choice(K, p=matrix[number]) for number in true])
    rounds = rounds_of(x, Labels.plain(given, K))
    fit = rounds.recursive(rounds.first(), lambda _: None)
    columns = fit.model.transitions(fit.evidence).total.numpy()
    recovered = np.array([columns[given == label].mean(0) for label in range(K)]).T
    np.testing.assert_allclose(recovered, matrix, atol=0.04)


@pytest.mark.parametrize("rate", [0.1, 0.4])
def test_probabilities_are_calibrated_on_simulated_data(rate):
    x, true = classes_of([600] * 5, distance=3)
    given = flipped_evenly(true, rate)
    p_clean = audit(x, Labels.plain(given, 5)).verdicts.probabilities[:, 0]
    excess = np.bincount((p_clean * 5).astype(int), p_clean - (given == true))
    assert np.abs(excess).sum() / len(x) < 0.04  # the expected calibration error


def test_a_fit_that_is_cut_short_is_reported(monkeypatch):
    x, true = classes_of([100] * K, distance=3)
    labels = Labels.plain(flipped_evenly(true, 0.3), K)
    assert rounds_of(x, labels).first().model.converged
    monkeypatch.setattr(estimation, "MOST_STEPS", 1)
    assert not rounds_of(x, labels).first().model.converged

"""The defining property of each baseline."""

from dataclasses import replace
from math import log

import numpy as np
import onnxruntime
import pytest
import torch
from sklearn.neighbors import KNeighborsClassifier
from torch.nn import functional
from torch.testing import assert_close
from toy_training import accuracy, blobs, fit, task

from labelsift.audit.records import Labels
from labelsift.config import Settings
from labelsift.engine.learner import Learner
from labelsift.engine.method import Snapshot
from labelsift.errors import LabelsiftError
from labelsift.methods import METHODS
from labelsift.methods.baselines.bundlenet import bundles_of
from labelsift.methods.baselines.joint_cnns import confusions_and_types
from labelsift.methods.baselines.loss_correction import estimate_transitions
from labelsift.methods.baselines.ssr import balanced_vote
from labelsift.models.onnx_graphs import to_onnx

LOGITS = torch.randn(6, 3, generator=torch.Generator().manual_seed(0))
CHANCES, ROWS = LOGITS.softmax(1), torch.arange(6)
GIVEN = torch.tensor([0, 1, 2, 0, 1, 0])
PLAIN = functional.cross_entropy(LOGITS, GIVEN)
TENTHS = torch.full((3,), 0.1, dtype=torch.float64)
NOISE = torch.tensor([[0.7, 0.2, 0.1], [0.1, 0.6, 0.3], [0.0, 0.2, 0.8]])


def make(name, *extra, progress=0.0, labels=None, **baselines):
    labels = labels or Labels.plain(GIVEN.numpy(), 3)
    method = METHODS[name](task(labels, baselines=baselines, epochs=12), *extra)
    method.progress, method.generator = progress, torch.Generator().manual_seed(0)
    return method


def loss(method, labels=GIVEN, logits=LOGITS):
    return method.loss(None, logits, labels, ROWS)


def gradient(function):
    logits = LOGITS.clone().requires_grad_()
    return torch.autograd.grad(function(logits), logits)[0]


def test_cross_entropy_has_the_textbook_gradient():
    actual = gradient(lambda logits: loss(make("cross-entropy"), logits=logits))
    assert_close(actual, (CHANCES - functional.one_hot(GIVEN)) / 6)


@pytest.mark.parametrize("name", ["forward", "backward"])
def test_a_correction_for_no_noise_is_cross_entropy(name):
    assert_close(loss(make(name, torch.eye(3))), PLAIN)


def test_forward_passes_the_prediction_through_the_noise():
    logits = torch.tensor([[0.5, 0.25, 0.25]]).log()
    method = make("forward", NOISE, transitions=NOISE.tolist())
    actual = method.row_losses(logits, torch.tensor([1]), ROWS[:1])
    assert actual.item() == pytest.approx(-log(0.5 * 0.2 + 0.25 * 0.6 + 0.25 * 0.2))


def test_backward_is_the_loss_on_the_true_class_where_the_labels_follow_the_matrix():
    given = torch.tensor([0] * 7 + [1] * 2 + [2])  # the first row of NOISE
    labels = Labels.plain(given.numpy(), 3)
    method = make("backward", NOISE, labels=labels, transitions=NOISE.tolist())
    actual = method.loss(None, LOGITS[:1].repeat(10, 1), given, torch.arange(10))
    assert_close(actual, -CHANCES[0, 0].log())


def test_memorising_the_labels_does_not_take_the_backward_loss_below_zero():
    assert loss(make("backward", NOISE), logits=50.0 * functional.one_hot(GIVEN)) > 0


def test_backward_raises_a_class_that_the_network_has_ruled_out_for_other_labels():
    given, matrix = torch.tensor([0, 1]), torch.tensor([[0.7, 0.3], [0.3, 0.7]])
    method = make("backward", matrix, labels=Labels.plain(given.numpy(), 2))
    logits = torch.tensor([[0.0, 0.0], [-9.0, 0.0]], requires_grad=True)
    method.loss(None, logits, given, torch.arange(2)).backward()
    assert logits.grad[1, 0] < -0.1  # the estimate for class 0 is negative


@pytest.mark.parametrize("diagonal", [1 / 3, 0.34])
def test_backward_mixes_a_nearly_singular_estimate_with_just_enough_identity(diagonal):
    estimate = torch.full((3, 3), (1 - diagonal) / 2).fill_diagonal_(diagonal)
    inverse = make("backward", estimate, labels=Labels.plain(np.arange(6) % 3, 3)).inverse
    assert 4 < inverse.abs().sum(1).max() <= 5
    assert_close(inverse.sum(1), torch.ones(3))


def test_backward_lets_no_estimate_explain_a_class_away_but_believes_a_given_matrix():
    matrix = [[0.55, 0.0, 0.45], [0.0, 0.55, 0.45], [0.0, 0.0, 1.0]]
    labels, transitions = Labels.plain(np.arange(30) % 3, 3), torch.tensor(matrix)
    given = make("backward", transitions, labels=labels, transitions=matrix).inverse
    assert_close(given, transitions.inverse())
    assert given.mean(0)[2] < 0
    assert 1 / 6 <= make("backward", transitions, labels=labels).inverse.mean(0)[2] < 1 / 4


@pytest.mark.parametrize("name", ["forward", "cnn-crf-style"])
def test_no_estimate_explains_a_class_away_but_a_given_matrix_is_believed(name):
    matrix = [[0.55, 0.0, 0.45], [0.0, 0.55, 0.45], [0.0, 0.0, 1.0]]
    labels, transitions = Labels.plain(np.arange(30) % 3, 3), torch.tensor(matrix)
    given = make(name, transitions, labels=labels, transitions=matrix).transitions
    assert_close(given, transitions)
    estimated = make(name, transitions, labels=labels).transitions
    class_shares = torch.linalg.solve(estimated.T, torch.full((3,), 1 / 3))
    assert 1 / 6 <= class_shares[2] < 1 / 4


def test_backward_mixes_in_at_least_the_identity_share_that_is_set():
    inverse = make("backward", NOISE, backward_identity_share=0.5).inverse
    assert_close(inverse, ((NOISE + torch.eye(3)) / 2).inverse())


@pytest.mark.parametrize("count", [101, 250])
def test_an_anchor_is_the_surest_row_below_the_percentile(count):
    probabilities = np.random.default_rng(0).dirichlet(np.ones(3), count)
    below = np.where(probabilities < np.percentile(probabilities, 97, axis=0), probabilities, 0)
    for percentile, table in ((97, below), (100, probabilities)):
        actual = estimate_transitions(torch.from_numpy(probabilities), percentile, TENTHS)
        np.testing.assert_equal(actual.numpy(), probabilities[table.argmax(0)])


def test_among_many_classes_the_anchors_lie_in_their_class():
    truth = 0.6 * torch.eye(50) + 0.4 / 50
    actual = estimate_transitions(truth.repeat(40, 1), 97, torch.full((50,), 1 / 50))
    assert_close(actual, truth)


def test_the_matrix_is_estimated_before_the_labels_are_memorised(tmp_path):
    data, seen = blobs(600, flipped=0.4, outsiders=0), []
    options = {"method": "forward", "epochs": 40, "training": {"learning_rate": 0.02}}
    fit(data.x, data.labels, tmp_path / "state", lambda _, learner: seen.append(learner), **options)
    assert seen[-1].methods[0].transitions.diag().mean() == pytest.approx(0.6, abs=0.15)


def test_elr_adds_the_log_of_the_disagreement_with_earlier_predictions():
    method, earlier = make("elr"), LOGITS.flip(0)
    loss(method, logits=earlier)
    targets = 0.7 * 0.3 * earlier.softmax(1) + 0.3 * CHANCES
    assert_close(loss(method), PLAIN + 3 * (1 - (CHANCES * targets).sum(1)).log().mean())


def test_ssr_votes_as_scikit_learn_does_with_classes_weighed_by_size():
    data = blobs(400, flipped=0.3)
    labels = np.minimum(data.labels.given, 2)
    model = KNeighborsClassifier(15, metric="cosine").fit(data.x, labels)
    votes = model.predict_proba(data.x) / np.bincount(labels)
    actual = balanced_vote(torch.from_numpy(data.x), torch.from_numpy(labels), 3, 15)
    assert actual.tolist() == (votes.argmax(1) == labels).tolist()


def test_ssr_relabels_what_is_sure_and_draws_the_selected_classes_evenly():
    true = torch.tensor([0] * 90 + [1] * 10)
    given = torch.cat([torch.tensor([1, 1]), true[2:]])
    method, features = make("ssr", labels=Labels.plain(given.numpy(), 2)), 5 * torch.eye(2)[true]
    features[1] /= 5  # the classifier is unsure of this one, and its neighbours vote it out
    method.after_epoch(Snapshot(1, lambda: features, None, torch.nn.Identity()))
    assert (method.targets[:2].tolist(), method.selected[:2].tolist()) == ([0, 1], [True, False])
    drawn = torch.cat(method.sampler(torch.arange(2000), 64, method.generator))
    assert 1 not in drawn
    assert true[drawn].float().mean() == pytest.approx(0.5, abs=0.05)


def test_ssr_mixes_inputs_and_labels_by_one_share(tmp_path, monkeypatch):
    data, steps, forward = blobs(32, 0, 0), [], Learner.forward

    def spy(learner, part, indices):
        losses, hits = forward(learner, part, indices)
        share, x = learner.methods[0].mixup_weight, torch.from_numpy(data.x)[indices]
        targets = torch.eye(4)[data.labels.given[indices]]
        assert_close(part, share * x + (1 - share) * x.roll(1, 0))
        mixed = share * targets + (1 - share) * targets.roll(1, 0)
        assert_close(losses[0], functional.cross_entropy(learner.network(part)[1][0], mixed))
        steps.append(share)
        return losses, hits

    monkeypatch.setattr(Learner, "forward", spy)
    fit(data.x, data.labels, tmp_path / "state", method="ssr", epochs=1)
    assert 0.5 <= min(steps) < max(steps) < 1


def test_hard_bootstrap_mixes_in_the_prediction():
    targets = 0.8 * functional.one_hot(GIVEN) + 0.2 * functional.one_hot(LOGITS.argmax(1), 3)
    assert_close(loss(make("bootstrap")), functional.cross_entropy(LOGITS, targets))


def test_soft_bootstrap_adds_the_entropy_with_its_gradient():
    def expected(logits):
        entropy = torch.distributions.Categorical(logits=logits).entropy().mean()
        return 0.95 * functional.cross_entropy(logits, GIVEN) + 0.05 * entropy

    method = make("bootstrap", bootstrap_targets="soft")
    assert_close(loss(method), expected(LOGITS))
    assert_close(gradient(lambda logits: loss(method, logits=logits)), gradient(expected))


def test_cnn_crf_follows_its_guide_at_first_and_less_later():
    method = make("cnn-crf-style", NOISE, transitions=NOISE.tolist())
    actual = method.true_class_probabilities(LOGITS, GIVEN, 1e6)
    assert_close(actual, (NOISE / NOISE.sum(0)).T[GIVEN], atol=1e-4, rtol=0)
    strengths = [make("cnn-crf-style", NOISE, progress=p).guide_strength() for p in (0.01, 0.9)]
    assert strengths == pytest.approx([99, 0.5])


def test_cnn_crf_guides_most_labels_to_their_own_class_where_the_estimate_would_not():
    estimate = torch.tensor([[0.5, 0.1, 0.4], [0.1, 0.8, 0.1], [0.4, 0.25, 0.35]])
    assert 2 not in estimate.argmax(0)
    method = make("cnn-crf-style", estimate, labels=Labels.plain(np.arange(6) % 3, 3))
    guided = method.true_class_probabilities(LOGITS, GIVEN, method.guide_strength())
    assert guided.argmax(1).tolist() == GIVEN.tolist()


def test_cnn_crf_learns_and_predicts_by_the_softmax_over_all_pairs():
    method, generator = make("cnn-crf-style", NOISE, progress=0.9), torch.Generator().manual_seed(1)
    for parameter in method.parameters():
        parameter.data.normal_(generator=generator)
    scores = LOGITS[:, :, None] + method.pair_scores + method.label_scores
    joint = scores.flatten(1).softmax(1).view(6, 3, 3)
    expected = -(
        method.true_class_probabilities(LOGITS, GIVEN, 0.5) * joint[ROWS, :, GIVEN].log()
    ).sum(1)
    assert_close(loss(method), expected.mean() + 2.5e-4 * method.pair_scores.square().sum())
    head = torch.nn.Linear(3, 3)
    head.load_state_dict({"weight": torch.eye(3), "bias": torch.zeros(3)})
    assert_close(method.predictor(Snapshot(12, None, None, head))(LOGITS).softmax(1), joint.sum(2))


@pytest.mark.parametrize(("progress", "trace"), [(0.2, 3), (0.4, 2.98)])
def test_bottom_up_spreads_its_matrix_by_decay_once_the_warm_up_is_over(progress, trace):
    method = make("bottom-up", progress=progress)
    method.weights.zero_()  # leaves the penalty alone
    loss(method, logits=LOGITS.clone().requires_grad_()).backward()
    torch.optim.SGD(method.parameters(), lr=0.1).step()
    method.after_step()
    assert method.transitions.trace().item() == pytest.approx(trace)
    assert_close(method.transitions.sum(1), torch.ones(3))


TRUSTED = replace(
    Labels.plain(np.array([0, 1, 1, 1, 2, 1, 2, 0]), 3), trusted=np.array([0, 0, 0, 0, 0, 1, -1, 3])
)


def test_joint_cnns_read_confusions_and_types_of_noise_from_the_trusted_rows():
    confusions, types = confusions_and_types(TRUSTED)
    np.testing.assert_allclose(confusions, [[0, 0.75, 0.25], [0.5, 0, 0.5], [0.5, 0.5, 0]])
    assert types.tolist() == [0, 2, 2, 2, 1, 0, -1, -1]


def test_joint_cnns_give_a_distribution_over_the_given_label():
    method = make("joint-cnns", None, labels=TRUSTED)
    assert_close(method.label_probabilities(LOGITS, LOGITS.flip(0)).sum(1), torch.ones(6))
    actual = method.label_probabilities(*torch.tensor([[[0.5, 0.3, 0.2]], [[0.6, 0.3, 0.1]]]).log())
    assert actual[0, 1].item() == pytest.approx(0.6 * 0.3 + 0.3 * 0.35 + 0.1 * (0.375 + 0.1))


def test_joint_cnns_go_on_training_a_second_network(tmp_path):
    data, weights = blobs().trusting(slice(60)), []

    def observe(epoch, learner):
        networks = (learner.network, learner.methods[0].companion)
        weights.append([network.body[1].weight.detach().clone() for network in networks])

    fit(data.x, data.labels, tmp_path / "state", observe, method="joint-cnns", epochs=2)
    (_, early), (classifier, late) = weights
    assert not torch.equal(early, late)
    assert not torch.equal(classifier, late)


@pytest.mark.parametrize("place", ["output", "input"])
def test_dropout_reg_masks_on_the_chosen_side_of_its_noise_layer(place):
    method = make("dropout-reg", dropout_rate=0.5, dropout_on=place)
    method.noise_layer.data = NOISE
    mask = 2 * (torch.rand(6, 3, generator=torch.Generator().manual_seed(0)) >= 0.5)
    scores = mask * (CHANCES @ NOISE.T) if place == "output" else (mask * CHANCES) @ NOISE.T
    assert_close(loss(method), functional.cross_entropy(scores, GIVEN))


def test_dropout_reg_predicts_without_its_noise_layer(tmp_path):
    def scramble(epoch, learner):
        if epoch == 8:
            learner.methods[0].noise_layer.data.zero_()

    data = blobs()
    network, _ = fit(data.x, data.labels, tmp_path / "state", scramble, method="dropout-reg")
    assert accuracy(network) > 0.95


def test_sec_cnn_begins_as_cross_entropy_and_ends_ignoring_the_labels():
    assert_close(loss(make("sec-cnn-style")), PLAIN)
    assert_close(loss(make("sec-cnn-style", progress=1.0)), -CHANCES.amax(1).log().mean())


def test_gce_lies_between_absolute_error_and_cross_entropy():
    assert_close(loss(make("gce", gce_q=1)), (1 - CHANCES[ROWS, GIVEN]).mean())
    assert_close(loss(make("gce", gce_q=1e-6)), PLAIN)


def test_truncated_gce_drops_unlikely_labels_from_a_third_of_the_run_on():
    method, p_given = make("gce", gce_truncate=True, gce_q=1), CHANCES[ROWS, GIVEN]
    for epoch, kept in ((3, 1), (4, p_given > 0.5)):
        method.after_epoch(Snapshot(epoch, lambda: LOGITS, None, torch.nn.Identity()))
        assert_close(loss(method), ((1 - p_given) * kept).mean())


@pytest.mark.parametrize("k", [1, 6])
def test_resistance_votes_as_scikit_learn_does(k, tmp_path):
    data, options = blobs(flipped=0.5), {"baselines": {"resistance_neighbours": k}, "epochs": 2}
    network, trained = fit(
        data.x, data.labels, tmp_path / "state", method="resistance-style", **options
    )
    predicted = network(torch.from_numpy(data.x))[1][0].argmax(1).numpy()
    oracle = KNeighborsClassifier(k).fit(trained.features, data.labels.given)
    np.testing.assert_equal(predicted, oracle.predict(trained.features))
    assert k > 1 or (predicted == data.labels.given).all()


def test_the_vote_runs_under_onnx(tmp_path):
    data = blobs(120)
    network, _ = fit(data.x, data.labels, tmp_path / "state", method="resistance-style", epochs=1)
    model, x = torch.nn.Sequential(network.body, network.heads[0]).eval(), torch.from_numpy(data.x)
    session = onnxruntime.InferenceSession(to_onnx(model, x, "x", ["y"]).SerializeToString())
    np.testing.assert_allclose(session.run(None, {"x": data.x})[0], model(x).detach(), atol=1e-4)


def test_bundlenet_classifies_the_mean_of_each_bundle():
    assert_close(loss(make("bundlenet-style", bundle_size=1)), PLAIN)
    bundles = [[0, 3], [1, 4], [2], [0, 3], [1, 4], [5]]
    means = torch.stack([LOGITS[rows].mean(0) for rows in bundles])
    expected = functional.cross_entropy(means, GIVEN)
    assert_close(loss(make("bundlenet-style", bundle_size=2)), expected)


def test_bundlenet_leaves_at_most_one_short_bundle_for_each_class():
    method = make("bundlenet-style", labels=blobs().labels)
    batches = method.sampler(torch.arange(320), 32, method.generator)
    assert sorted(torch.cat(batches).tolist()) == list(range(320))
    sizes = torch.cat([bundles_of(method.labels[rows], 4).bincount() for rows in batches])
    assert sizes.max() == 4
    assert (sizes < 4).sum() <= 4


def test_distillation_mixes_the_label_with_the_teacher():
    taught = LOGITS.flip(0).softmax(1)
    actual = loss(make("distillation", taught, distillation_label_weight=0.3))
    assert_close(actual, 0.3 * PLAIN + 0.7 * functional.cross_entropy(LOGITS, taught))


def test_the_teacher_learns_from_trusted_rows_alone_and_then_stays_fixed(tmp_path):
    data, taught = blobs(flipped=1, outsiders=0).trusting(slice(60)), []

    def observe(epoch, learner):
        taught.append(learner.methods[0].teacher_targets.clone())

    fit(data.x, data.labels, tmp_path / "state", observe, method="distillation")
    assert torch.equal(taught[0], taught[-1])
    assert (taught[0].argmax(1).numpy() == data.true).mean() > 0.95


@pytest.mark.parametrize("rows", [[[1.0, 0.0]] * 2, [[0.5] * 4] * 4, [[0.25] * 4] * 3])
def test_a_given_noise_matrix_must_fit_the_classes(rows):
    settings = Settings(method="forward", baselines={"transitions": rows})
    with pytest.raises(LabelsiftError, match="needs 4 rows"):
        METHODS["forward"].check(settings, blobs().labels)

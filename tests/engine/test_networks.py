import json

import numpy as np
import pytest
import torch
from scipy.ndimage import uniform_filter
from toy_training import CPU, fit, pictures

from labelsift.config import Settings
from labelsift.config.training import PRESETS
from labelsift.engine.images import TrainingImages
from labelsift.engine.plan import make_plan
from labelsift.errors import LabelsiftError
from labelsift.methods import check_settings
from labelsift.models.cifar10_full import WithinChannelNorm
from labelsift.models.network import build_network, rebuild_network


def test_cifar10_full_has_caffes_number_of_parameters():
    network = build_network(Settings(mode="scratch", backbone="cifar10-full"), [10])
    assert sum(parameter.numel() for parameter in network.parameters()) == 89_578


def test_response_normalisation_stays_within_a_channel():
    x = np.random.default_rng(0).normal(0, 100, (1, 2, 5, 5))
    expected = x * (1 + 5e-5 * uniform_filter(x**2, (1, 1, 3, 3), mode="constant")) ** -0.75
    np.testing.assert_allclose(WithinChannelNorm()(torch.from_numpy(x)), expected)


@pytest.mark.parametrize("size", [4, 32, 50, 100])
def test_conv6_takes_any_size_widths_and_feature_size(size):
    training = {"widths": (2, 3, 5), "feature_size": 2}
    settings = Settings(mode="scratch", backbone="conv6", image_size=size, training=training)
    features, logits = build_network(settings, [3, 7])(torch.zeros(2, 3, size, size))
    assert [tuple(t.shape) for t in (features, *logits)] == [(2, 2), (2, 3), (2, 7)]


@pytest.mark.parametrize("backbone", ["conv6-narrow", "cifar10-full"])
def test_a_network_learns_from_pixels_and_can_be_rebuilt(backbone, tmp_path):
    *images, labels = pictures(tmp_path)
    options = {"method": "cross-entropy", "mode": "scratch", "backbone": backbone}
    network, _ = fit(images, labels, tmp_path / "state", **options)
    rebuilt = rebuild_network(json.loads(json.dumps(network.architecture))).eval()
    rebuilt.load_state_dict(network.state_dict())
    (pixels,) = TrainingImages(*images, rebuilt.preprocessing).batches([torch.arange(48)], CPU)
    np.testing.assert_equal(rebuilt(pixels)[1][0].argmax(1).numpy(), labels.given)


def test_fc7_has_no_relu_but_in_the_networks_of_earlier_releases():
    network = build_network(Settings(mode="scratch", backbone="conv6-narrow"), [2])
    earlier = rebuild_network({k: v for k, v in network.architecture.items() if k != "linear_fc7"})
    earlier.load_state_dict(network.state_dict())
    pixels = 255 * torch.rand(4, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    assert network.body(pixels).min() < 0
    torch.testing.assert_close(earlier.body(pixels), network.body(pixels).relu())
    assert network.below_fc7()(pixels).shape == (4, 64 * 4 * 4)


def test_fine_tuning_changes_only_the_last_blocks(tmp_path):
    *images, labels = pictures(tmp_path, count=8)
    options = {
        "method": "cross-entropy",
        "mode": "finetune",
        "backbone": "resnet10t",
        "image_size": 32,
        "epochs": 2,
        "training": {"trainable_blocks": 1},
    }
    before = build_network(Settings(**options), [2], pretrained=False).state_dict()
    after = fit(images, labels, tmp_path / "state", **options)[0].state_dict()
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert changed == {name for name in before if ".layer4." in name or name.startswith("heads")}


@pytest.mark.parametrize(
    ("options", "cure"),
    [
        ({"mode": "finetune", "backbone": "conv6"}, "--mode scratch"),
        ({"mode": "scratch", "backbone": "cifar10-full", "image_size": 64}, "32 px"),
    ],
)
def test_an_impossible_network_is_refused(options, cure):
    with pytest.raises(LabelsiftError, match=cure):
        build_network(Settings(**options), [2])


@pytest.mark.parametrize("name", PRESETS)
def test_presets_train_with_their_papers_optimiser(name):
    settings = Settings(**PRESETS[name])
    check_settings(settings)
    plan = make_plan(settings, 50_000, CPU)
    expected = (0.01, 1e-4, 128) if name.startswith("iterative") else (0.001, 0.004, 100)
    assert (plan.optimizer, plan.learning_rate, plan.weight_decay, plan.batch_size) == (
        "sgd",
        *expected,
    )


def test_the_cifar10_preset_divides_the_rate_after_40_and_80_epochs():
    plan = make_plan(Settings(**PRESETS["iterative-cifar10"]), 50_000, CPU)
    factors = [plan.rate_factor(epoch / 100) for epoch in (0.5, 39.5, 40.5, 79.5, 80.5)]
    assert factors == pytest.approx([1, 1, 0.1, 0.1, 0.01])

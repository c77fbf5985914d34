import numpy as np
import pytest
import torch
from toy_training import blobs, fit, pictures

from labelsift.engine import loop
from labelsift.errors import LabelsiftError


@pytest.fixture
def broken_fit(monkeypatch):
    """Like `fit`, but stopped at every third checkpoint, just before it is written."""
    write, writes = loop.write_checkpoint, []

    def failing_write(*arguments):
        writes.append(None)
        if len(writes) % 3 == 0:
            raise KeyboardInterrupt
        write(*arguments)

    def run(*arguments, **options):
        monkeypatch.setattr(loop, "write_checkpoint", failing_write)
        for attempt in range(20):
            torch.manual_seed(attempt)  # a new process would not have the old one's random state
            try:
                result = fit(*arguments, **options)
            except KeyboardInterrupt:
                continue
            assert attempt > 0
            return result
        pytest.fail("The run makes no progress.")

    return run


def assert_same(one, other):
    (network, trained), (other_network, other_trained) = one, other
    torch.testing.assert_close(network.state_dict(), other_network.state_dict(), rtol=0, atol=0)
    assert trained.history == other_trained.history
    np.testing.assert_equal(trained.noise_units, other_trained.noise_units)
    for verdicts, other_verdicts in zip(trained.verdicts, other_trained.verdicts, strict=True):
        np.testing.assert_equal(
            verdicts and vars(verdicts), other_verdicts and vars(other_verdicts)
        )


@pytest.mark.parametrize(
    "method", ["iterative", "a2nl", "auto", "cnn-crf-style", "joint-cnns", "sec-cnn-style"]
)
def test_a_resumed_run_equals_an_unbroken_one(method, broken_fit, tmp_path):
    data = blobs(240).trusting(slice(40))
    options = {"method": method, "a2nl": {"held_out": 0.5}}
    whole = fit(data.x, data.labels, tmp_path / "whole", **options)
    assert_same(whole, broken_fit(data.x, data.labels, tmp_path / "broken", **options))


@pytest.mark.parametrize("augmentation", ["shift", "imagenet"])
def test_so_does_one_on_augmented_images(augmentation, broken_fit, tmp_path):
    *images, labels = pictures(tmp_path)
    options = {
        "method": "iterative",
        "mode": "scratch",
        "backbone": "conv6-narrow",
        "image_size": 8,
        "epochs": 4,
        "training": {"augmentation": augmentation},
    }
    whole = fit(images, labels, tmp_path / "whole", **options)
    assert_same(whole, broken_fit(images, labels, tmp_path / "broken", **options))


def test_a_run_stopped_after_its_last_epoch_trains_no_more(tmp_path):
    data, epochs = blobs(), []
    first = fit(data.x, data.labels, tmp_path / "state", method="iterative")
    again = fit(
        data.x, data.labels, tmp_path / "state", lambda e, _: epochs.append(e), method="iterative"
    )
    assert_same(first, again)
    assert not epochs


def test_a_damaged_or_foreign_checkpoint_is_refused_with_the_cure(tmp_path):
    data, checkpoint = blobs(), tmp_path / "state"
    fit(data.x, data.labels, checkpoint, method="cross-entropy", epochs=1)
    with pytest.raises(LabelsiftError, match="--overwrite"):
        fit(data.x, data.labels, checkpoint, method="a2nl")
    checkpoint.write_bytes(checkpoint.read_bytes()[:1000])
    with pytest.raises(LabelsiftError, match="--overwrite"):
        fit(data.x, data.labels, checkpoint, method="cross-entropy")

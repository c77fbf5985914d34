"""A training step must not wait for the GPU.

PyTorch's meta device stands in for one. Its tensors hold no values, so whatever would read a value
back raises an error. `BlockingCopies` finds the copies to the device that would wait.
"""

from contextlib import nullcontext, suppress

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from toy_training import CPU, blobs, pictures

from labelsift.config import Settings
from labelsift.engine import fixed_layers, images
from labelsift.engine.augment import DRAWS
from labelsift.engine.job import Job
from labelsift.engine.learner import Learner
from labelsift.engine.loop import Engine
from labelsift.methods.registry import METHODS
from labelsift.models import device_memory
from labelsift.models.network import build_network

META = torch.device("meta")
STEPS = 3


class BlockingCopies(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.operators = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if operator is torch.ops.aten._to_copy.default:
            if args[0].is_cpu and kwargs.get("device") == META and not kwargs.get("non_blocking"):
                self.operators.append(operator)
        elif operator is torch.ops.aten.index.Tensor and args[0].is_meta:
            self.operators += [operator for i in args[1] if i is not None and i.is_cpu]
        return operator(*args, **kwargs)


class EnoughSteps(Exception):
    pass


@pytest.fixture(autouse=True)
def meta_as_a_gpu(monkeypatch):
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: tensor)
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    monkeypatch.setitem(device_memory.PIXELS_PER_BATCH, "meta", 224**2)


def assert_steps_never_wait(network, inputs, labels, settings, prepare=lambda method: None):
    job = Job(network, inputs, [labels], settings, CPU, checkpoint=None)
    engine = Engine(Learner(network, job.methods(METHODS[settings.method]), job.plan), inputs, CPU)
    prepare(engine.methods[0])
    engine.learner.to(META)
    engine.device, engine.optimizer = META, engine.learner.make_optimizer()
    copies, copies_after_step = BlockingCopies(), []

    def advance(_):
        copies_after_step.append(len(copies.operators))
        if len(copies_after_step) == STEPS:
            raise EnoughSteps

    with copies, suppress(EnoughSteps):
        engine._train_epoch(engine.learner, 1, advance)
    assert copies_after_step == [copies_after_step[0]] * STEPS, copies.operators  # after loading


@pytest.mark.parametrize("method", ["cross-entropy", "auto", "iterative"])
def test_steps_on_features(method):
    data = blobs()
    settings = Settings(method=method, training={"optimizer": "sgd", "batch_size": 16})
    network = build_network(settings, [data.labels.n_classes], data.x.shape[1])
    assert_steps_never_wait(network, data.x, data.labels, settings)


@pytest.mark.parametrize("units, round_number", [(1, 0), (2, 0), (3, 1)])
def test_steps_in_each_stage_of_a2nl(units, round_number):
    def enter_stage(method):
        method.units.active.fill_(units)
        method.round.fill_(round_number)
        assert method.stage == (units, round_number)  # as in the first step of an epoch

    data = blobs()
    settings = Settings(method="a2nl", training={"optimizer": "sgd", "batch_size": 16})
    network = build_network(settings, [data.labels.n_classes], data.x.shape[1])
    assert_steps_never_wait(network, data.x, data.labels, settings, enter_stage)


@pytest.mark.parametrize("place", [META, CPU, None], ids=["on the GPU", "on the host", "streamed"])
@pytest.mark.parametrize("has_fixed_layers", [False, True])
def test_steps_on_augmented_images(place, has_fixed_layers, tmp_path, monkeypatch):
    for module in images, fixed_layers:
        monkeypatch.setattr(module, "cache_device", lambda *_: place)
    store, paths, labels = pictures(tmp_path, 12)
    options = {"image_size": 8, "training": {"batch_size": 4}}
    settings = Settings("cross-entropy", "scratch", "conv6-narrow", **options)
    network = build_network(settings, [labels.n_classes])
    inputs = images.TrainingImages(store, paths, network.preprocessing)
    if has_fixed_layers:
        network.fixed_layers = 1
        inputs = fixed_layers.FixedOutputs(inputs, network.body[:1], torch.float32)
        if place == CPU:  # the meta device has no values to fill it with
            list(inputs.batches([], CPU, "shift", torch.zeros(len(paths), DRAWS)))
    assert_steps_never_wait(network, inputs, labels, settings)

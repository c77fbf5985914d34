"""Training a network on the engine, with the loss and the hooks of any method."""

from dataclasses import replace

import numpy as np
import torch

from labelsift.config.modes import MODES
from labelsift.engine.features import learned_features
from labelsift.engine.fixed_layers import FixedOutputs
from labelsift.engine.images import TrainingImages
from labelsift.engine.job import Job
from labelsift.engine.loop import NetworkInputs
from labelsift.engine.method import Method
from labelsift.methods.baseline_model import train_baselines
from labelsift.methods.early_features import EarlyFeatures
from labelsift.methods.interface import BaselineModel, Problem, TrainedNetwork
from labelsift.models.network import Network, build_network


def train(kind: type[Method], problem: Problem) -> TrainedNetwork:
    return train_network(kind, network_for(problem), problem)


def train_network(kind: type[Method], network: Network, problem: Problem) -> TrainedNetwork:
    job = job_for(network, problem)
    return run_job(kind, job, problem, baselines_for(job, problem))


def network_for(problem: Problem) -> Network:
    """Build the network that the settings describe."""
    class_counts, inputs = [labels.n_classes for labels in problem.labels], problem.inputs
    feature_size = inputs.shape[1] if isinstance(inputs, np.ndarray) else None
    return build_network(
        problem.settings, class_counts, feature_size, white_level=problem.white_level
    )


def job_for(network: Network, problem: Problem) -> Job:
    """Return the job of training `network`. Its inputs have passed the layers that stay fixed."""
    settings, device = problem.settings, problem.device
    job = Job(network, problem.inputs, problem.labels, settings, device, problem.checkpoint)
    if network.fixed_layers and isinstance(problem.inputs, TrainingImages):
        fixed = network.body[: network.fixed_layers]
        job = replace(job, inputs=FixedOutputs(problem.inputs, fixed, job.plan.dtype))
    return job


def run_job(
    kind: type[Method], job: Job, problem: Problem, baselines: list[BaselineModel | None]
) -> TrainedNetwork:
    """Train the network in place, and leave it with the heads that the method predicts with."""
    network, settings, device = job.network, job.settings, job.device
    methods = job.methods(kind)
    early_features = EarlyFeatures(job, problem.pretrained_features)
    engine = job.run(methods, problem.observe, early_features.record)
    snapshots = engine.learner.snapshots
    with torch.no_grad():
        final = list(zip(methods, snapshots, strict=True))
        verdicts = [method.verdicts(snapshot) for method, snapshot in final]
        features = snapshots[0].features().cpu().numpy()
        network.set_heads([method.predictor(snapshot) for method, snapshot in final])
    network.eval().to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    # From scratch, a method that withholds no label may have learned all the wrong ones.
    bounds_noise = kind.withholds_doubted_labels or MODES[settings.mode].pretrained
    plan = job.plan  # the function below must not keep the job's images in memory

    def features_of(inputs: NetworkInputs) -> np.ndarray:
        return learned_features(network.body, inputs, plan, device).cpu().numpy()

    return TrainedNetwork(
        network=network,
        features=features,
        features_of=features_of,
        verdicts=verdicts,
        history=[
            [row for row in engine.history if row["attribute"] == attribute]
            for attribute in range(len(methods))
        ],
        noise_units=[method.noise_units() for method in methods],
        baselines=baselines,
        early_features=early_features.load(),
        bounds_noise=bounds_noise,
    )


def baselines_for(job: Job, problem: Problem) -> list[BaselineModel | None]:
    """A network has seen every given label, so only a test set can compare it with a baseline."""
    if problem.has_test_set and isinstance(problem.inputs, np.ndarray):
        return [BaselineModel(problem.inputs) for _ in problem.labels]
    if problem.has_test_set and problem.settings.training.rival:
        return [*train_baselines(job)]
    return [None for _ in problem.labels]

"""The baseline that a trained network is compared with: the same one, on the given labels."""

from copy import deepcopy

import torch

from labelsift.engine.job import Job
from labelsift.methods.early_stopping import BestNetwork
from labelsift.methods.interface import BaselineModel


def train_baselines(job: Job) -> list[BaselineModel]:
    """Return one for each attribute, stopped early by its loss on held-out given labels.

    The network of `job` must be untrained, and is left so.
    """
    baseline_job = job.earlier("baseline", deepcopy(job.network), job.labels)
    methods = [BestNetwork(task, baseline_job.network) for task in baseline_job.tasks()]
    snapshot, baselines = baseline_job.run(methods).learner.snapshots[0], []
    for method in methods:
        baseline_job.network.load_state_dict(method.best.state_dict())
        features = snapshot.features_of(torch.arange(len(job.inputs)))
        baselines.append(BaselineModel(features.cpu().numpy(), method.best))
    return baselines

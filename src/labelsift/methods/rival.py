"""What a trained network is held against: the same one, with every label believed."""

from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch

from labelsift.engine.job import Job
from labelsift.methods.early_stopping import BestNetwork
from labelsift.models.network import Network


@dataclass(frozen=True)
class Rival:
    network: Network  # at its best epoch, by held-out given labels
    features: np.ndarray  # of the training images


def train_rivals(job: Job) -> list[Rival]:
    """Return one for each attribute. The network of `job` must be untrained, and stays so."""
    own = job.earlier("plain rival", deepcopy(job.network), job.labels)
    methods = [BestNetwork(task, own.network) for task in own.tasks()]
    snapshot, rivals = own.run(methods).learner.snapshots[0], []
    for method in methods:
        own.network.load_state_dict(method.best.state_dict())
        features = snapshot.features_of(torch.arange(len(own.inputs)))
        rivals.append(Rival(method.best, features.cpu().numpy()))
    return rivals

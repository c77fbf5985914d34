"""Xiao et al. 2015, "Learning from Massive Noisy Labeled Data for Image Classification"."""

import numpy as np
import torch
from torch import Tensor

from labelsift.audit.records import NO_LABEL, Labels
from labelsift.config import Settings
from labelsift.engine.job import Job
from labelsift.engine.method import Method, Task
from labelsift.methods.baselines.base import (
    cross_entropies,
    floored_log,
    only_trusted,
    pick,
    require_trusted,
    train_cross_entropy,
)
from labelsift.methods.tables import TableMethod
from labelsift.models.network import Network

NO_NOISE, RANDOM, CONFUSING = NOISE_TYPES = range(3)


def _trusted_and_labelled(labels: Labels) -> np.ndarray:
    """Return the rows that have both a trusted label and a given label."""
    return (only_trusted(labels).given >= 0) & (labels.given >= 0)


def confusions_and_types(labels: Labels) -> tuple[np.ndarray, np.ndarray]:
    """Return P(given label | true class) for confusing noise, and each trusted row's noise type."""
    rows, count = _trusted_and_labelled(labels), labels.n_classes
    true, given = labels.trusted[rows], labels.given[rows]
    confusions = np.zeros((count, count))
    np.add.at(confusions, (true, given), true != given)
    confusions += (1 - np.eye(count)) * (confusions.sum(1, keepdims=True) == 0)
    confusions /= confusions.sum(1, keepdims=True)
    types = np.full(len(rows), NO_LABEL)
    rare = confusions[true, given] < 1 / (count - 1)
    types[rows] = np.select([true == given, rare], [NO_NOISE, RANDOM], CONFUSING)
    return confusions.astype(np.float32), types


class JointCnns(TableMethod):
    """A second network predicts which type of noise each image has."""

    confusions: Tensor
    types: Tensor
    companion: Network

    def __init__(self, task: Task, type_network: Network) -> None:
        super().__init__(task)
        confusions, types = confusions_and_types(task.labels)
        self.constant("confusions", confusions)
        self.constant("types", types)
        self.companion = type_network

    @classmethod
    def check(cls, settings: Settings, labels: Labels) -> None:
        super().check(settings, labels)
        require_trusted(settings, _trusted_and_labelled(labels))

    @classmethod
    def prepare(cls, job: Job) -> list[Method]:
        train_cross_entropy(
            job.earlier("classifier", job.network, [only_trusted(x) for x in job.labels])
        )
        methods: list[Method] = []
        for number, task in enumerate(job.tasks(), 1):
            network = job.network.with_new_heads([len(NOISE_TYPES)])
            types = Labels.plain(confusions_and_types(task.labels)[1], len(NOISE_TYPES))
            train_cross_entropy(job.earlier(f"noise types of attribute {number}", network, [types]))
            methods.append(cls(task, network))
        return methods

    def label_probabilities(self, logits: Tensor, type_logits: Tensor) -> Tensor:
        """Return P(given label | image), summed over true classes and types of noise."""
        true = logits.softmax(1)
        by_type = torch.stack([true, (1 - true) / (self.n_classes - 1), true @ self.confusions], 1)
        return (type_logits.softmax(1)[:, :, None] * by_type).sum(1)

    def loss(self, features: Tensor, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        type_logits = self.companion.heads[0](features[:, self.task.feature_size :])
        labels, types = labels.clamp_min(0), self.types[indices]
        type_loss = cross_entropies(type_logits, types.clamp_min(0)) * (types >= 0)
        if_trusted = cross_entropies(logits, labels) + type_loss
        if_untrusted = -floored_log(pick(self.label_probabilities(logits, type_logits), labels))
        return (
            torch.where(self.trusted[indices], if_trusted, if_untrusted) * self.weights[indices]
        ).mean()

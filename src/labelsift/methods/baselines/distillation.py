"""Li et al. 2017, "Learning from Noisy Labels with Distillation", without the knowledge graph."""

from copy import deepcopy

from torch import Tensor

from labelsift.audit.records import Labels
from labelsift.config import Settings
from labelsift.engine.job import Job
from labelsift.engine.method import Method, Task
from labelsift.methods.baselines.base import (
    cross_entropies,
    only_trusted,
    probabilities_of,
    require_trusted,
    train_cross_entropy,
)
from labelsift.methods.tables import TableMethod


class Distillation(TableMethod):
    teacher_targets: Tensor  # the teacher's softmax for each row

    def __init__(self, task: Task, teacher_targets: Tensor) -> None:
        super().__init__(task)
        self.constant("teacher_targets", teacher_targets)

    @classmethod
    def check(cls, settings: Settings, labels: Labels) -> None:
        super().check(settings, labels)
        require_trusted(settings, only_trusted(labels).given >= 0)

    @classmethod
    def prepare(cls, job: Job) -> list[Method]:
        trusted = [only_trusted(labels) for labels in job.labels]
        teachers = train_cross_entropy(job.earlier("teacher", deepcopy(job.network), trusted))
        return [
            cls(task, probabilities_of(t)) for task, t in zip(job.tasks(), teachers, strict=True)
        ]

    def loss(self, features: Tensor, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        weight = self.task.settings.baselines.distillation_label_weight
        from_labels = cross_entropies(logits, labels.clamp_min(0))
        from_teacher = cross_entropies(logits, self.teacher_targets[indices])
        return (from_teacher.lerp(from_labels, weight) * self.weights[indices]).mean()

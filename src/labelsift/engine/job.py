"""Everything that one run of the engine needs. Some methods are a short sequence of such runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Protocol, runtime_checkable

import numpy as np
import torch

from labelsift.audit.records import Labels
from labelsift.config import Settings
from labelsift.engine.learner import Learner
from labelsift.engine.loop import Engine, NetworkInputs, Observer
from labelsift.engine.method import Method, Task
from labelsift.engine.plan import Plan, make_plan
from labelsift.models.hardware import explaining_memory_errors
from labelsift.models.network import Network


@runtime_checkable
class Staged(Protocol):
    """A method class that needs another model trained first, which `Job.earlier` sets up."""

    def prepare(self, job: "Job") -> list[Method]:
        """Return an instance for each attribute."""


@dataclass(frozen=True)
class Job:
    network: Network
    inputs: NetworkInputs
    labels: list[Labels]
    settings: Settings
    device: torch.device
    checkpoint: Path
    title: str = "Training"

    @cached_property
    def plan(self) -> Plan:
        labelled = np.any(
            [(labels.given >= 0) | (labels.trusted >= 0) for labels in self.labels], 0
        )
        return make_plan(self.settings, int(labelled.sum()), self.device)

    def tasks(self) -> list[Task]:
        size = self.network.feature_size
        return [Task(labels, self.settings, self.plan, size) for labels in self.labels]

    def methods(self, kind: type[Method]) -> list[Method]:
        """Return an instance of the method for each attribute."""
        return kind.prepare(self) if isinstance(kind, Staged) else list(map(kind, self.tasks()))

    def earlier(self, name: str, network: Network, labels: list[Labels]) -> "Job":
        """Return a job that runs before this one, with a checkpoint of its own."""
        checkpoint = self.checkpoint.with_name(f"{name.replace(' ', '-')}-{self.checkpoint.name}")
        title = f"Training the {name}"
        return replace(self, network=network, labels=labels, checkpoint=checkpoint, title=title)

    def run(
        self,
        methods: Sequence[Method],
        observe: Observer | None = None,
        before_checkpoint: Observer | None = None,
    ) -> Engine:
        # Other settings make another run, which does not start without --overwrite.
        smaller_batches = (
            f"set batch_size under [training] in a --config file below {self.plan.batch_size} "
            "and add --overwrite"
        )
        with explaining_memory_errors(smaller_batches):
            engine = Engine(Learner(self.network, methods, self.plan), self.inputs, self.device)
            engine.run(self.checkpoint, self.title, observe, before_checkpoint)
        return engine

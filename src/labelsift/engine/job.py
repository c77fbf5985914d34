"""Everything that one run of the engine needs. Some methods are a short sequence of such runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from labelsift.audit.records import Labels
from labelsift.config import Settings
from labelsift.engine.learner import Learner
from labelsift.engine.loop import Engine, Inputs, Observer
from labelsift.engine.method import Method, Task
from labelsift.engine.plan import Plan, make_plan
from labelsift.models.network import Network


def earlier_checkpoint(name: str, checkpoint: Path) -> Path:
    return checkpoint.with_name(f"{name.replace(' ', '-')}-{checkpoint.name}")


@dataclass(frozen=True)
class Job:
    network: Network
    inputs: Inputs
    labels: list[Labels]
    settings: Settings
    device: torch.device
    checkpoint: Path
    title: str = "Training"

    @cached_property
    def plan(self) -> Plan:
        known = np.any([(some.given >= 0) | (some.trusted >= 0) for some in self.labels], 0)
        return make_plan(self.settings, int(known.sum()), self.device)

    def tasks(self) -> list[Task]:
        size = self.network.feature_size
        return [Task(labels, self.settings, self.plan, size) for labels in self.labels]

    def earlier(self, name: str, network: Network, labels: list[Labels]) -> "Job":
        """A run that comes before this one, with a checkpoint of its own beside this one's."""
        checkpoint, title = earlier_checkpoint(name, self.checkpoint), f"Training the {name}"
        return replace(self, network=network, labels=labels, checkpoint=checkpoint, title=title)

    def run(self, methods: Sequence[Method], observe: Observer | None = None) -> Engine:
        engine = Engine(Learner(self.network, methods, self.plan), self.inputs, self.device)
        engine.run(self.checkpoint, self.title, observe)
        return engine

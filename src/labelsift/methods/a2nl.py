"""Attention-Aware Noisy Label Learning: noise units, then recursive rounds.

A noise unit is a learned transition matrix, P(given label | true class).
"""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from labelsift.audit.records import Verdicts
from labelsift.engine.method import EpochFigures, Snapshot, Task
from labelsift.methods.class_centres import BLOCK, detector_verdicts
from labelsift.methods.held_out import held_out_rows
from labelsift.methods.protected import protected_rows
from labelsift.methods.tables import TableMethod, transition_matrix_group
from labelsift.ops.losses import reweighted_softmax_loss
from labelsift.ops.noise_units import FLOOR, NoiseUnits, recursive_targets

SAMPLING_NOISE = 0.03  # held-out accuracy moves by this much for no reason
PATIENCE = 3  # epochs without a new best; at a high learning rate, one or two mean nothing
# Rounds end while the learning rate is high, so a mean of past outputs is the better teacher.
OUTPUT_UPDATE_RATE = 0.3


class A2NL(TableMethod):
    """Runs in stages: the base network, one stage for each added unit, one for each round."""

    held_out: Tensor
    outputs: Tensor  # of the base network: a running mean over the epochs
    targets: Tensor
    rejected: Tensor  # the base network preferred another class when it last saw the row
    protected: Tensor  # rows that bypass the units, so that no whole label is explained away
    round: Tensor
    stage_start: Tensor  # the epoch after which this stage began
    best_score: Tensor  # the highest held-out accuracy of this stage
    best_epoch: Tensor
    earlier_score: Tensor  # the highest held-out accuracy of the stage before
    last_stage: Tensor  # whether training has reached its last stage

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.settings = settings = task.settings.a2nl
        count, classes = len(self.labels), self.n_classes
        self.units = NoiseUnits(classes, settings.units)
        held = held_out_rows(
            task.labels.groups, self.labels.numpy(), settings.held_out, self.plan.seed
        )
        self.constant("held_out", held & ~self.trusted.numpy())
        self.register_buffer("outputs", torch.zeros(count, classes))
        self.register_buffer("targets", torch.zeros(count, classes))
        self.register_buffer("rejected", torch.zeros(count, dtype=torch.bool))
        self.register_buffer("protected", torch.zeros(count, dtype=torch.bool))
        self.register_buffer("round", torch.tensor(0))
        self.register_buffer("stage_start", torch.tensor(0))
        self.register_buffer("best_score", torch.tensor(-1.0))
        self.register_buffer("best_epoch", torch.tensor(0))
        self.register_buffer("earlier_score", torch.tensor(-1.0))
        self.register_buffer("last_stage", torch.tensor(False))

    @property
    def flagged(self) -> Tensor:
        return self.rejected

    @cached_property
    def stage(self) -> tuple[int, int]:
        """The number of active units, and the round. Reading them waits for a GPU."""
        return int(self.units.active), int(self.round)

    def loss(self, features: Tensor, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        self.rejected[indices] = (logits.argmax(1) != labels) & (labels >= 0)
        self.outputs[indices] = self.outputs[indices].lerp(
            logits.detach().softmax(1), OUTPUT_UPDATE_RATE
        )
        weights = self.weights[indices] * (self.last_stage | ~self.held_out[indices])
        units, round_number = self.stage
        if units == 1 and not round_number:
            return reweighted_softmax_loss(logits, labels, weights)
        as_given = self.trusted[indices] | self.protected[indices]
        targets = self.targets[indices] if round_number else None
        noisy = self.units.loss(logits, labels.clamp_min(0), targets)
        return (
            (noisy * weights * ~as_given).mean()
            + reweighted_softmax_loss(logits, labels, weights * as_given)
            + self.units.penalty(self._decay(), self.settings.unit_decay_growth)
        )

    def _decay(self) -> float:
        """Return the units' weight decay, which is annealed over the run.

        Strong decay moves the units away from the identity, but outweighs the data.
        """
        settings = self.settings
        start = settings.warm_up_in(self.task.settings.mode) + settings.unit_length
        if self.progress <= start:
            return settings.unit_decay
        done = (self.progress - start) / (1 - start)
        return settings.unit_decay * settings.unit_decay_end**done

    def param_groups(self) -> list[dict[str, Any]]:
        return [transition_matrix_group(self.units.learned, self.plan)]

    def after_step(self) -> None:
        self.units.project()

    def after_epoch(self, snapshot: Snapshot) -> EpochFigures:
        figures: EpochFigures = {"units": int(self.units.active), "round": int(self.round)}
        confidence = self.outputs.gather(1, self.labels.clamp_min(0)[:, None])[:, 0]
        self.protected.copy_(protected_rows(confidence, self.labels))
        score = None
        if not self.last_stage and self.held_out.any():
            rows = self.held_out.nonzero().flatten()
            predicted = snapshot.head(snapshot.features_of(rows)).argmax(1)
            right = (predicted == self.labels[rows]) * self.weights[rows]
            figures["held_out_accuracy"] = score = float(right.sum() / self.weights[rows].sum())
        if not self.last_stage and snapshot.epoch < self.plan.epochs:
            self._advance(snapshot, score)
        vars(self).pop("stage", None)
        return figures

    def _advance(self, snapshot: Snapshot, score: float | None) -> None:
        """End this stage if its time is up, or sooner if progress has stalled."""
        settings = self.settings
        warm_up = settings.warm_up_in(self.task.settings.mode)
        share = warm_up if self.units.active == 1 else settings.unit_length
        length = self.plan.length(settings.round_length if self.round else share)
        if score is None or score > self.best_score:
            self.best_score.fill_(-1.0 if score is None else score)
            self.best_epoch.fill_(snapshot.epoch)
        stalled = not self.round and snapshot.epoch - self.best_epoch >= PATIENCE
        if snapshot.epoch - self.stage_start < length and not stalled:
            return
        round_was_harmful = self.round and self.best_score < self.earlier_score - SAMPLING_NOISE
        if self.units.active < settings.units:
            self.units.add_unit()
        elif self.round < settings.rounds and not round_was_harmful:
            self._start_round()
            self.last_stage.fill_(int(self.round) == settings.rounds)
        else:
            self.last_stage.fill_(True)
        self.stage_start.fill_(snapshot.epoch)
        self.earlier_score.copy_(self.best_score)
        self.best_score.fill_(-1.0)

    def _start_round(self) -> None:
        self.round += 1
        weight = self.settings.alpha ** int(self.round)
        blocks = (t.split(BLOCK) for t in (self.outputs, self.labels.clamp_min(0), self.targets))
        for outputs, labels, targets in zip(*blocks, strict=True):
            through_units = self.units((outputs + FLOOR).log(), labels)
            targets.copy_(recursive_targets(through_units, labels, weight))

    def verdicts(self, snapshot: Snapshot) -> Verdicts:
        """Flag a label where the base network prefers another class."""
        probabilities = snapshot.head(snapshot.features()).softmax(1)
        labels = self.labels.clamp_min(0)[:, None]
        p_given, p_alternative = (
            probabilities.gather(1, labels)[:, 0],
            probabilities.scatter(1, labels, 0).amax(1),
        )
        noisiness = p_alternative / (p_given + p_alternative) * (self.labels >= 0)
        return detector_verdicts(self, snapshot, noisiness)

    def noise_units(self) -> np.ndarray:
        return self.units.matrices().detach().cpu().numpy()

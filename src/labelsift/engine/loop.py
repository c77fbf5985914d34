"""The training loop, which is the same for every method."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from labelsift.engine import distributed
from labelsift.engine.augment import DRAWS
from labelsift.engine.checkpoint import read_checkpoint, write_checkpoint
from labelsift.engine.fixed_layers import FixedOutputs
from labelsift.engine.images import TrainingImages
from labelsift.engine.learner import Learner
from labelsift.engine.method import Snapshot
from labelsift.errors import LabelsiftError
from labelsift.models.device_memory import to_device
from labelsift.models.hardware import memory_format
from labelsift.models.standardise import Standardise
from labelsift.progress import say, track

MEASURED_ROWS = 4096
GPU_STEPS_PER_CHECK = 100  # reading the loss waits for the GPU, which then stands idle
NetworkInputs = np.ndarray | TrainingImages | FixedOutputs
Observer = Callable[[int, Learner], None]


def _mixed(inputs: Tensor, partners: Tensor, mixup_weight: float) -> Tensor:
    return partners.float().lerp(inputs.float(), mixup_weight)


class Engine:
    """Trains `learner` in place. All randomness derives from the seed and the epoch."""

    def __init__(self, learner: Learner, inputs: NetworkInputs, device: torch.device) -> None:
        self.learner, self.inputs, self.device = learner.to(device), inputs, device
        self.plan, self.methods = learner.plan, learner.methods
        for module in learner.modules():
            if isinstance(module, nn.Conv2d):
                module.to(memory_format=memory_format(device))  # type: ignore[call-overload]
        self.optimizer = learner.make_optimizer()
        self.scaler = torch.amp.GradScaler(device.type, enabled=self.plan.dtype == torch.float16)
        labelled = torch.stack([(m.labels >= 0) | m.known_outsiders for m in self.methods])
        self.rows = labelled.any(0).nonzero().flatten().cpu()
        self.history: list[dict[str, Any]] = []

    def run(
        self,
        checkpoint: Path,
        title: str,
        observe: Observer | None = None,
        before_checkpoint: Observer | None = None,
    ) -> None:
        """Train to the last epoch, resuming from `checkpoint` if it exists.

        `observe` is called after each epoch's checkpoint. `before_checkpoint` is called before it,
        so a run that is killed and resumed misses no call.
        """
        done = self._resume(checkpoint)
        self._take_snapshots(done)
        if not done:
            self._start()
        model = distributed.data_parallel(self.learner)
        with track(title, (self.plan.epochs - done) * len(self.rows)) as advance:
            for epoch in range(done + 1, self.plan.epochs + 1):
                with torch.random.fork_rng([self.device] if self.device.type == "cuda" else []):
                    figures = self._train_epoch(model, epoch, advance)
                self._end_epoch(epoch, figures)
                if before_checkpoint:
                    before_checkpoint(epoch, self.learner)
                self._save(checkpoint, epoch)
                if observe:
                    observe(epoch, self.learner)
        self.learner.zero_grad()

    def _resume(self, checkpoint: Path) -> int:
        if not distributed.broadcast_object(checkpoint.exists()):
            return 0
        with tempfile.TemporaryDirectory() as folder:
            if distributed.world_size() > 1:  # another machine may have no run folder
                content = distributed.on_first(checkpoint.read_bytes)
                if distributed.rank():
                    (checkpoint := Path(folder, checkpoint.name)).write_bytes(content)
            notes = read_checkpoint(checkpoint, self.learner, self.optimizer)
        if notes["scaler"]:  # it is empty unless the run began in float16
            self.scaler.load_state_dict(notes["scaler"])
        self.history = notes["history"]
        say(f"Resuming after epoch {notes['epoch']} of {self.plan.epochs}.")
        return notes["epoch"]

    def _save(self, checkpoint: Path, epoch: int) -> None:
        if distributed.rank() == 0:
            notes = {"epoch": epoch, "history": self.history, "scaler": self.scaler.state_dict()}
            write_checkpoint(checkpoint, self.learner, self.optimizer, notes)

    @torch.no_grad()
    def _start(self) -> None:
        for layer in self.learner.network.body:
            if isinstance(layer, Standardise):
                rows = torch.randperm(len(self.inputs), generator=self._generator(0))
                layer.measure(torch.cat(list(self._load(rows[:MEASURED_ROWS].split(256)))))
        for method, snapshot in zip(self.methods, self.learner.snapshots, strict=True):
            method.before_training(snapshot)
        distributed.broadcast_tensors(self.learner.buffers())

    def _train_epoch(
        self, model: nn.Module, epoch: int, advance: Callable[[int], None]
    ) -> list[dict[str, float]]:
        generator = self._generator(epoch)
        torch.manual_seed(generator.initial_seed() + 1 + distributed.rank())  # for dropout
        batches = self.methods[0].sampler(self.rows, self.plan.batch_size, generator)
        draws = None
        if self.plan.augmentation:
            draws = torch.rand(len(self.inputs), DRAWS, generator=generator)
        parts = self._load([distributed.shard(rows) for rows in batches], draws)
        mixup_weights = [1.0] * len(batches)
        if (mixup := self.methods[0].mixup(len(batches), generator)) is not None:
            partners = self._load([distributed.shard(rows.roll(1)) for rows in batches], draws)
            mixup_weights = mixup.tolist()
            parts = map(_mixed, parts, partners, mixup_weights)
        totals = torch.zeros(2, len(self.methods), device=self.device)
        model.train()
        for step, (rows, part) in enumerate(zip(batches, parts, strict=True)):
            done = (epoch - 1 + (step + 0.5) / len(batches)) / self.plan.epochs
            for method in self.methods:
                method.progress, method.mixup_weight, method.generator = (
                    done,
                    mixup_weights[step],
                    generator,
                )
            losses, hits = model(part, to_device(rows, self.device))
            self._step(losses.sum(), self.plan.rate_factor(done))
            totals += torch.stack([losses.detach() / len(batches), hits])
            if self.device.type == "cpu" or (step + 1) % GPU_STEPS_PER_CHECK == 0:
                self._check_finite(totals, epoch)
            advance(len(rows))
        self._check_finite(totals, epoch)
        return [
            {"loss": loss, "accuracy_on_given_labels": hit / max(1, int((m.labels >= 0).sum()))}
            for m, (loss, hit) in zip(self.methods, totals.T.tolist(), strict=True)
        ]

    def _step(self, loss: Tensor, rate_factor: float) -> None:
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak"] * rate_factor
        self.optimizer.zero_grad()
        self.scaler.scale(loss).backward()
        self.scaler.step(self.optimizer)
        self.scaler.update()
        for method in self.methods:
            method.after_step()

    @torch.no_grad()
    def _end_epoch(self, epoch: int, figures: list[dict[str, float]]) -> None:
        distributed.broadcast_tensors(self.learner.network.buffers())  # batch-norm statistics
        self._take_snapshots(epoch)
        for attribute, method in enumerate(self.methods):
            row = figures[attribute] | method.after_epoch(self.learner.snapshots[attribute])
            distributed.broadcast_tensors(method.buffers())  # GPUs may round differently
            if (flagged := method.flagged) is not None:
                row["flagged"] = int(flagged.sum())
            self.history.append({"epoch": epoch, "attribute": attribute, **row})

    def _take_snapshots(self, epoch: int) -> None:
        network = self.learner.network

        @torch.no_grad()
        def features_of(rows: Tensor) -> Tensor:
            self.learner.eval()
            batches = rows.cpu().split(self.plan.batch_size)
            parts = self._load([distributed.shard(batch) for batch in batches])
            features = torch.empty(len(rows), network.feature_size, device=self.device)
            for destination, part in zip(features.split(self.plan.batch_size), parts, strict=True):
                destination.copy_(self.learner.embed(network, part, len(destination)))
            self._check_finite(features, epoch)
            return features

        features = cache(lambda: features_of(torch.arange(len(self.inputs))))
        self.learner.snapshots = [Snapshot(epoch, features, features_of, h) for h in network.heads]

    def _load(self, batches: Sequence[Tensor], draws: Tensor | None = None) -> Iterator[Tensor]:
        inputs = self.inputs
        if isinstance(inputs, np.ndarray):
            parts = (torch.from_numpy(inputs[rows.numpy()]) for rows in batches)
            return (to_device(part, self.device) for part in parts)
        augmentation = None if draws is None else self.plan.augmentation
        return inputs.batches(batches, self.device, augmentation, draws)

    def _generator(self, epoch: int) -> torch.Generator:
        seed = np.random.SeedSequence([self.plan.seed, epoch]).generate_state(1)[0]
        return torch.Generator().manual_seed(int(seed))

    def _check_finite(self, values: Tensor, epoch: int) -> None:
        if not values.isfinite().all():
            raise LabelsiftError(
                f"Training diverged in epoch {epoch}: the loss or the features became NaN or "
                f"infinite. In a --config file, set learning_rate under [training] below "
                f'{self.plan.learning_rate:g} (try a tenth) or set precision = "float32", '
                "and run again with --overwrite."
            )

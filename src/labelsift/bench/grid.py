"""The cells of an experiment at one scale, for the data that were given."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from labelsift.bench.cell import Cell
from labelsift.bench.experiment import Experiment, Line, Spec
from labelsift.bench.sources import MissingSet, Sources
from labelsift.bench.task import NoisyTask
from labelsift.config.loading import load_settings
from labelsift.errors import LabelsiftError
from labelsift.noise import TooFewOutsiders

TASK_KEYS = {
    "noise",
    "outsiders",
    "classes",
    "train_images",
    "test_images",
    "held_out",
    "clean_only",
}
TRUSTED_SHARES = {"joint-cnns": 0.25, "distillation": 0.25}  # in a row added by --method


@dataclass(frozen=True)
class Entry:
    row: str
    column: str
    cell: Cell


class Grid:
    def __init__(
        self,
        experiment: Experiment,
        scale: str,
        seeds: int,
        data: Path,
        outsiders: Path | None,
        table_columns: dict[str, Any],
    ) -> None:
        self.experiment, self.scale = experiment, scale
        self.rows = [name for name, row in experiment.rows.items() if row.runs_at(scale)]
        self.columns = [name for name, line in experiment.columns.items() if line.runs_at(scale)]
        specs = {
            (row, column): experiment.spec(scale, column, row)
            for column in self.columns
            for row in self.rows or [""]
        }
        names = [name for spec in specs.values() for name in (spec.outsiders, spec.probe) if name]
        self.sources = Sources(data, experiment.data, outsiders, names, table_columns)
        self._tasks: dict[tuple[str, int], NoisyTask] = {}
        self.entries: list[Entry] = []  # seed by seed, so that a whole table comes first
        self.missing: dict[str, str] = {}  # by column
        for seed in range(seeds):
            for (row, column), spec in specs.items():
                try:
                    self.entries.append(Entry(row, column, self._cell(spec, seed)))
                except (MissingSet, TooFewOutsiders) as error:
                    self.missing[column] = str(error)
        if not self.entries:
            nothing = f"{experiment.name} has no column at the scale {scale}. Choose another."
            raise LabelsiftError(next(iter(self.missing.values()), nothing))

    def _cell(self, spec: Spec, seed: int) -> Cell:
        key = spec.model_dump_json(include=TASK_KEYS), seed
        if key not in self._tasks:
            self._tasks[key] = NoisyTask(self.sources, spec, seed)
        sizes = spec.train_images, spec.test_images, None
        task = self._tasks[key]
        if not spec.probe:
            return Cell(spec, task)
        train, test = self.sources.train_and_test(spec.probe, *sizes)
        return Cell(spec, task, (train, task.unseen(test)))


def with_methods(experiment: Experiment, scale: str, methods: Collection[str]) -> Experiment:
    """Add a row for each of the methods that has none."""
    column = next(iter(experiment.columns))
    present = {
        load_settings(experiment.spec(scale, column, name).settings).method
        for name, row in experiment.rows.items()
        if row.runs_at(scale)
    }
    rows = {}
    for method in (method for method in methods if method not in present):
        trusted = TRUSTED_SHARES.get(method, 0)
        name = f"{method}, {trusted:.0%} trusted" if trusted else method
        rows[name] = Line.model_validate({"settings": {"method": method}, "trusted": trusted})
    return experiment.model_copy(update={"rows": experiment.rows | rows})

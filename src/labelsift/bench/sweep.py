"""Run the cells of an experiment that are not stored yet, and report all that are."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import Timeout

from labelsift.bench.experiment import Experiment
from labelsift.bench.folder import SweepFolder
from labelsift.bench.grid import Entry, Grid, with_methods
from labelsift.bench.report import write_report
from labelsift.bench.runner import Runner
from labelsift.data.wording import count, some
from labelsift.errors import LabelsiftError
from labelsift.methods import METHODS, check_labels, check_settings
from labelsift.models.hardware import choose_device
from labelsift.progress import say


@dataclass(frozen=True)
class Choice:
    """Which cells this process runs; by default, all."""

    seeds: int | None = None
    methods: Collection[str] = ()
    rows: Collection[str] = ()
    columns: Collection[str] = ()
    part: tuple[int, int] = (1, 1)  # the first of one
    nothing: bool = False


@dataclass(frozen=True)
class Folders:
    data: Path
    out: Path
    outsiders: Path | None = None
    table_columns: dict[str, Any] = field(default_factory=dict)  # for a label table in `data`


def sweep(
    experiment: Experiment, scale: str, folders: Folders, choice: Choice, device: str = "auto"
) -> Path:
    """Run the chosen cells, write the report, and return its Markdown file."""
    _check_names("--scale", [scale], list(experiment.scales))
    for option, given, lines in (
        ("--row", choice.rows, experiment.rows),
        ("--column", choice.columns, experiment.columns),
    ):
        _check_names(option, given, [name for name, line in lines.items() if line.runs_at(scale)])
    _check_names("--method", choice.methods, list(METHODS))
    for source in (folders.data, folders.outsiders):
        if source and folders.out.resolve().is_relative_to(source.resolve()):
            raise LabelsiftError(f"--out lies inside {source}. Give a folder outside the images.")
    folder = SweepFolder(folders.out)
    runner = Runner(folder, choose_device(device))
    experiment = with_methods(experiment, scale, choice.methods)
    default_seeds = experiment.scales[scale].seeds
    seeds = choice.seeds or default_seeds
    sets = folders.data, folders.outsiders, folders.table_columns
    grid = Grid(experiment, scale, max(seeds, default_seeds), *sets)
    for column, message in grid.missing.items():
        if column in choice.columns:
            raise LabelsiftError(message)
        say(f"{column} is left out. {message}")
    entries = _chosen(grid, choice, seeds)
    folder.claim()
    failures = _run(entries, folder, runner)
    report = write_report(grid, folder)
    if failures:
        raise LabelsiftError(
            f"{count(len(failures), 'cell')} failed; the others are in {report}. {failures[0]}"
        )
    return report


def _check_names(option: str, given: Collection[str], known: Sequence[str]) -> None:
    if unknown := [name for name in given if name not in known]:
        raise LabelsiftError(f"{option} cannot be {some(unknown)} here. Use {some(known, 20)}.")


def _chosen(grid: Grid, choice: Choice, seeds: int) -> list[Entry]:
    distinct: dict[str, Entry] = {}
    for entry in grid.entries if grid.rows else ():
        cell = entry.cell
        if (
            cell.task.seed < seeds
            and (not choice.methods or cell.settings.method in choice.methods)
            and (not choice.rows or entry.row in choice.rows)
            and (not choice.columns or entry.column in choice.columns)
        ):
            check_settings(cell.settings)  # before any cell runs
            check_labels(cell.settings, cell.task.labels(cell.spec.trusted))
            distinct.setdefault(cell.key, entry)
    number, parts = choice.part
    return [] if choice.nothing else list(distinct.values())[number - 1 :: parts]


def _run(entries: list[Entry], folder: SweepFolder, runner: Runner) -> list[str]:
    """Run the cells, and return the failures. One that diverges does not stop the others."""
    failures = []
    for number, entry in enumerate(entries, 1):
        key = entry.cell.key
        name = f"{entry.row}; {entry.column}; seed {entry.cell.task.seed}"
        try:
            with folder.lock(key).acquire(blocking=False):
                if folder.read(key) is None:
                    say(f"Cell {number} of {len(entries)}: {name}")
                    runner.run(entry.cell)
        except Timeout:
            say(f"Cell {number} of {len(entries)} is running in another process.")
        except LabelsiftError as error:
            failures.append(f"{name}: {error} Deleting {folder.work(key)} restarts this cell.")
            say(failures[-1])
    return failures

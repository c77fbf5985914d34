"""`labelsift bench`."""

import re
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

from labelsift.cli.fit import Device

CHOICE = "Which cells this process runs"
TABLE = "If --data has a label table"


def bench(
    experiment: Annotated[
        str | None, Argument(help="A name from --list, or a .toml file.", show_default=False)
    ] = None,
    data: Annotated[
        Path | None,
        Option(metavar="DIR", help="Images with train/ and test/, or a published set."),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The folder for results. A stopped sweep resumes.")
    ] = None,
    outsiders: Annotated[
        Path | None,
        Option(metavar="DIR", help="Images of other classes, or a folder of such sets."),
    ] = None,
    scale: Annotated[
        str, Option(metavar="smoke|small|medium|paper", help="The size of the experiment.")
    ] = "small",
    device: Device = "auto",
    list_all: Annotated[bool, Option("--list", help="List the experiments.")] = False,
    seeds: Annotated[
        int | None,
        Option(min=1, max=100, metavar="N", help="How many seeds.", rich_help_panel=CHOICE),
    ] = None,
    method: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="Only this method, added if it has no row; repeatable.",
            rich_help_panel=CHOICE,
        ),
    ] = None,
    row: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Only this row; repeatable.", rich_help_panel=CHOICE),
    ] = None,
    column: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Only this column; repeatable.", rich_help_panel=CHOICE),
    ] = None,
    part: Annotated[
        str, Option(metavar="I/N", help="Every Nth cell, from the Ith.", rich_help_panel=CHOICE)
    ] = "1/1",
    report_only: Annotated[
        bool, Option("--report-only", help="Only report the stored cells.", rich_help_panel=CHOICE)
    ] = False,
    labels: Annotated[
        Path | None, Option(metavar="TABLE", help="As for fit.", rich_help_panel=TABLE)
    ] = None,
    label_column: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="An attribute; repeatable.", rich_help_panel=TABLE),
    ] = None,
    group_column: Annotated[
        str | None,
        Option(metavar="NAME", help="A group stays on one side of a split.", rich_help_panel=TABLE),
    ] = None,
    unlabeled: Annotated[
        list[str] | None,
        Option(metavar="TEXT", help="Means no label; repeatable.", rich_help_panel=TABLE),
    ] = None,
) -> dict[str, Any]:
    """Rerun a table or figure of the two papers."""
    from labelsift.bench.experiment import built_in_names, load_experiment
    from labelsift.errors import LabelsiftError

    if list_all:
        titles = {name: load_experiment(name).title for name in built_in_names()}
        for name, title in titles.items():
            echo(f"{name:20}{title}")
        return {"experiments": titles}
    if experiment is None or data is None or out is None:
        raise LabelsiftError(
            "An experiment, --data and --out are all needed: "
            "labelsift bench EXPERIMENT --data DIR --out DIR. --list names the experiments."
        )
    numbers = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", part)
    if not numbers or not 1 <= int(numbers[1]) <= int(numbers[2]):
        raise LabelsiftError(f"--part cannot be {part!r}. For the second of three, give 2/3.")
    loaded = load_experiment(experiment)
    if find_spec("matplotlib") is None:
        raise LabelsiftError(
            "`labelsift bench` draws its plots with matplotlib, which is not installed. Install "
            "labelsift with its extra: pip install 'labelsift[bench]', or '.[bench]' in a checkout."
        )

    from labelsift.bench.sweep import Choice, Folders, sweep
    from labelsift.progress import showing

    table_columns = {
        "labels": labels,
        "label_columns": label_column or (),
        "group_column": group_column,
        "unlabeled": unlabeled or (),
    }
    share = int(numbers[1]), int(numbers[2])
    choice = Choice(seeds, method or (), row or (), column or (), share, report_only)
    with showing():
        report = sweep(loaded, scale, Folders(data, out, outsiders, table_columns), choice, device)
    echo(report)
    return {"report": report}

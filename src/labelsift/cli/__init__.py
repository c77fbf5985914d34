"""The command line. Heavy imports wait inside the commands, so that --help is instant."""

import atexit
import gc
import io
import signal
import sys
from typing import Annotated

from typer import Exit, Option, Typer, echo

import labelsift
from labelsift.cli.allocator import reuse_freed_memory
from labelsift.cli.bench import bench
from labelsift.cli.evaluate import evaluate
from labelsift.cli.fit import demo, fit
from labelsift.cli.help import Command, Group
from labelsift.cli.results import with_json_option
from labelsift.cli.use import check, export, kinds, pick, predict, rename, review, sample
from labelsift.errors import LabelsiftError

BAD_INPUT = 2

app = Typer(cls=Group, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for command in (
    demo,
    fit,
    predict,
    check,
    evaluate,
    review,
    sample,
    pick,
    kinds,
    rename,
    export,
    bench,
):
    app.command(cls=Command)(with_json_option(command))


def _show_version(wanted: bool) -> None:
    if wanted:
        echo(f"labelsift {labelsift.__version__}")
        raise Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Train an image classifier that withstands wrong labels, and find those labels."""


def main() -> None:
    reuse_freed_memory()
    atexit.register(gc.freeze)  # or a last search for garbage takes a fifth of a short command
    for stream in (sys.stdout, sys.stderr):  # redirected on Windows, they lack most scripts
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so clean-up runs
    try:
        app(prog_name="labelsift")
    except LabelsiftError as error:
        if not error.told_by_first_rank:
            print(f"Error: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)

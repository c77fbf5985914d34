"""Progress bars and notes, on stderr."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from datetime import timedelta
from pathlib import Path

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    Task,
    TextColumn,
    TimeRemainingColumn,
)
from rich.text import Text

SECONDS_BETWEEN_LOG_LINES = 15

_shown = ContextVar("labelsift_progress", default=False)
_alias = ContextVar("labelsift_alias", default=("", ""))


@contextmanager
def showing(enabled: bool = True) -> Iterator[None]:
    token = _shown.set(enabled)
    try:
        yield
    finally:
        _shown.reset(token)


@contextmanager
def known_as(place: Path, name: str) -> Iterator[None]:
    """Let messages call a temporary `place` by the `name` of what it stands for."""
    token = _alias.set((str(place), name))
    try:
        yield
    finally:
        _alias.reset(token)


def say(text: str) -> None:
    if _shown.get():
        text = text.replace(*_alias.get())
        # File names and labels are never Rich markup.
        Console(stderr=True).print(text, markup=False, emoji=False, highlight=False, soft_wrap=True)


@contextmanager
def track(task: str, total: int, to_follow: float = 0) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with each amount of work done.

    `to_follow` is the work of a later pass, in the same units. It counts in the time left.
    """
    console = Console(stderr=True)
    if not (_shown.get() and console.is_terminal and total):
        yield _log_lines(task, total, to_follow)
        return
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        _TimeLeftColumn(to_follow),
    )
    with Progress(*columns, console=console, refresh_per_second=2) as bar:
        handle = bar.add_task(task, total=total)
        yield lambda amount: bar.advance(handle, amount)


class _TimeLeftColumn(TimeRemainingColumn):
    def __init__(self, to_follow: float) -> None:
        super().__init__(elapsed_when_finished=True)
        self._to_follow = to_follow

    def render(self, task: Task) -> Text:
        longer = copy(task)
        longer.total = (task.total or 0) + self._to_follow
        return super().render(longer)


def _log_lines(task: str, total: int, to_follow: float) -> Callable[[int], None]:
    """Report progress in lines. Without a terminal, a bar would show nothing until it ends."""
    start = last = time.monotonic()
    done = 0

    def advance(amount: int) -> None:
        nonlocal done, last
        done += amount
        now = time.monotonic()
        if done and (done >= total or now - last > SECONDS_BETWEEN_LOG_LINES):
            last = now
            work_left = max(total - done, 0) + to_follow
            left = timedelta(seconds=round((now - start) * work_left / done))
            say(f"{task}: {done}/{total}, {left} left{' with the second pass' * bool(to_follow)}")

    return advance

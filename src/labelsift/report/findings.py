"""What else is wrong with a set, and what to do next, in words that report and summary share."""

from collections.abc import Iterator
from pathlib import Path

from labelsift.data.wording import command, count
from labelsift.runs.record import USELESS_NAMES, Figures, Record

USEFUL_NAMES = 0.5
WEAK_RECALL, FEWEST_IMAGES = 0.5, 10


def attribute_findings(figures: Figures) -> Iterator[str]:
    if figures.leaked:
        rest = figures.accuracy_without_leaks
        without = "" if rest is None else f" Without them, the accuracy is {rest:.1%}."
        yield f"Leaks: {count(figures.leaked, 'test image')} with a copy in training.{without}"
    if figures.test_flags:
        yield f"Test labels flagged: {figures.test_flags:,}; see test_samples.csv."
    recalls = {
        n: own["recall"]
        for n, own in figures.per_class.items()
        if (own["images"] or 0) >= FEWEST_IMAGES
    }
    weak = sorted(
        (recall or 0, name) for name, recall in recalls.items() if (recall or 0) < WEAK_RECALL
    )
    if weak and len(weak) < len(recalls):
        named = ", ".join(f"'{name[:60]}' {recall:.0%}" for recall, name in weak[:3])
        yield f"Low recall: {named}{f' and {len(weak) - 3:,} more' * (len(weak) > 3)}."
    if (useful := figures.name_usefulness) is not None:
        extent = "much" if useful >= USEFUL_NAMES else "some" if useful >= USELESS_NAMES else "no"
        hint = "" if useful >= USEFUL_NAMES else " --describe can say what the classes look like."
        yield f"The class names were of {extent} use: {useful:.2f} on a scale from 0 to 1.{hint}"


def set_findings(record: Record) -> Iterator[str]:
    if faults := [f"{number:,} {fault}" for fault, number in record.faults.items() if number]:
        yield f"Faulty images: {', '.join(faults)}; see the notes in samples.csv."


def next_commands(record: Record, run: Path) -> list[str]:
    commands = [command("review", run), command("export", run, "--format csv --out cleaned.csv")]
    if "given" not in record.model:
        commands.append(command("predict", run, "IMAGES --out predictions.csv"))
    return commands

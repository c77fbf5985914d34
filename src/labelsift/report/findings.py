"""What else is wrong with a set, and what to do next, in words that report and summary share."""

from collections.abc import Iterator
from pathlib import Path

from labelsift.audit.interval import is_wide
from labelsift.config import Settings
from labelsift.config.modes import MODES
from labelsift.data.wording import command, count, some
from labelsift.runs.record import USELESS_NAMES, Figures, Record

USEFUL_NAMES = 0.5
WEAK_RECALL, FEWEST_IMAGES = 0.5, 10
WEAK_ACCURACY = 0.85
JUNK_NOT_RULED_OUT = "junk tied to a label was not ruled out"


def interval_finding(figures: Figures) -> str | None:
    """Return what the evidence allows for the share of wrong labels, and what would narrow it."""
    if not (interval := figures.noise_interval):
        return None
    text = f"Share of wrong labels: {interval[0]:.1%} to {interval[1]:.1%} (90% interval)"
    text += "." if figures.junk_checked else f"; {JUNK_NOT_RULED_OUT}."
    if is_wide(interval):
        text += (
            "\nThe labels alone cannot tell hard images from wrong labels.\nAbout 100 decisions in "
            "labelsift review narrow this; it offers the most informative images first."
        )
    return text


def attribute_findings(figures: Figures) -> Iterator[str]:
    if figures.leaked:
        rest = figures.accuracy_without_leaks
        without = "" if rest is None else f" Without them, the accuracy is {rest:.1%}."
        yield f"Leaks: {count(figures.leaked, 'test image')} with a copy in training.{without}"
    if figures.test_flags:
        yield f"Test labels flagged: {figures.test_flags:,}; see test_samples.csv."
    for pattern, words in (("random", "at random"), ("constant", "always the same")):
        if names := [name for name, seen in figures.annotators_at_fault.items() if seen == pattern]:
            yield f"Annotators who vote {words}: {some(names)}; see annotators.csv."
    if figures.inseparable:
        pairs = "; ".join(some(pair) for pair in figures.inseparable[:3])
        more = f"; and {len(figures.inseparable) - 3:,} more pairs" * (len(figures.inseparable) > 3)
        yield f"The features cannot tell these apart, so mix-ups are not flagged: {pairs}{more}."
    yield from _low_recall(figures)
    if (useful := figures.name_usefulness) is not None:
        extent = "much" if useful >= USEFUL_NAMES else "some" if useful >= USELESS_NAMES else "no"
        hint = "" if useful >= USEFUL_NAMES else " --describe can say what the classes look like."
        yield f"The class names were of {extent} use: {useful:.2f} on a scale from 0 to 1.{hint}"


def _low_recall(figures: Figures) -> Iterator[str]:
    recalls = {
        name: scores["recall"] or 0
        for name, scores in figures.per_class.items()
        if (scores["images"] or 0) >= FEWEST_IMAGES
    }
    weak = sorted((recall, name) for name, recall in recalls.items() if recall < WEAK_RECALL)
    if weak and len(weak) < len(recalls):
        named = ", ".join(f"{some([name])} {recall:.0%}" for recall, name in weak[:3])
        more = f" and {len(weak) - 3:,} more" * (len(weak) > 3)
        floor = f", among the classes with {FEWEST_IMAGES} images or more"
        yield f"Low recall{floor * (len(recalls) < len(figures.per_class))}: {named}{more}."


def set_findings(record: Record) -> Iterator[str]:
    if faults := [f"{number:,} {fault}" for fault, number in record.faults.items() if number]:
        yield f"Faulty images: {', '.join(faults)}; see the notes in samples.csv."
    if any(map(_has_weak_features, record.figures.values())) and (
        option := _better_features(record)
    ):
        yield f"The features tell these classes apart poorly. Fit again {option}."


def _has_weak_features(figures: Figures) -> bool:
    """Low accuracy may also be due to wrong labels, but those leave a narrow interval."""
    interval, comparison = figures.noise_interval, figures.comparison
    if not (interval and comparison and is_wide(interval)):
        return False
    explained = interval[0] * (comparison.basis != "test")
    return comparison.accuracy + explained < WEAK_ACCURACY


def _better_features(record: Record) -> str | None:
    """Name the one option that helps most. docs/results.md has the measurements."""
    mode = MODES[record.settings["mode"]]
    if "given" in record.model:
        return None
    if not mode.pretrained:
        return "without --mode, on a pretrained backbone"
    if record.settings["backbone"] == "pixels":
        return f"without --backbone, on {Settings.backbone}"
    if mode.trains_backbone:
        return None
    # Where the names were of no use, as for cells, the image-text model does not know the domain.
    useless = any(
        figures.name_usefulness is not None and not figures.junk_checked
        for figures in record.figures.values()
    )
    if useless or record.settings["backbone"] == Settings.names_model:
        return "with --mode finetune, which adapts them to these images"
    return f"with --backbone {Settings.names_model}, and without --image-size"


def next_commands(record: Record, run: Path) -> list[str]:
    commands = [command("review", run), command("export", run, "--format csv --out cleaned.csv")]
    if "given" not in record.model:
        commands.append(command("predict", run, "IMAGES --out predictions.csv"))
    return commands

"""What else a run has found, or could not check, in words that the report and the summary share."""

from collections.abc import Iterator
from typing import NamedTuple

from labelsift.config.modes import MODES
from labelsift.data.wording import count, some
from labelsift.report.gain import points
from labelsift.report.junk import junk_check
from labelsift.runs.record import Record
from labelsift.runs.results import UNLABELED
from labelsift.structure.intervals import outcome_of
from labelsift.targets.figures import Figures
from labelsift.targets.headlines import Headline

FEW_RIGHT_FLAGS = 0.7
USEFUL_NAMES = 0.5
WEAK_RECALL, FEWEST_IMAGES = 0.5, 10
WEAK_ACCURACY = 0.85
MAX_PAIRS = 5


class Finding(NamedTuple):
    title: str
    text: str

    def __str__(self) -> str:
        """A text that begins with a quoted name is the list that the title announces."""
        return self.title + (": " if self.text.startswith("'") else ". ") + self.text


def label_findings(headline: Headline, record: Record) -> Iterator[Finding]:
    """Yield the findings on one attribute, or on all tags."""
    if (share := headline.expected_right_flags) is not None and share < FEW_RIGHT_FLAGS:
        yield Finding(
            "Many flags will be false alarms", "Look at each before you drop or relabel it."
        )
    if not headline.nothing_judged:
        yield Finding(*junk_check(headline.first))
    yield from map(Finding._make, headline.limits())
    for figures in headline.in_detail:
        yield from _on_attribute(figures, headline, record)


def _on_attribute(figures: Figures, headline: Headline, record: Record) -> Iterator[Finding]:
    if not headline.nothing_judged:
        yield from _on_classes(figures)
        yield _on_the_baseline(figures)
    if unlabelled := figures.counts.get(UNLABELED):
        yield Finding(
            f"Without a label: {count(unlabelled, 'image')}",
            "samples.csv suggests a class for each.",
        )
    yield from _low_recall(figures)
    yield from _zero_shot_accuracy(figures, len(record.classes[headline.name]))
    for pattern, words in (("random", "at random"), ("constant", "always the same")):
        if names := [name for name, seen in figures.annotators_at_fault.items() if seen == pattern]:
            yield Finding(f"Annotators who vote {words}", f"{some(names)}; see annotators.csv.")


def set_findings(headlines: list[Headline], record: Record) -> Iterator[Finding]:
    """Yield the findings that concern all attributes."""
    if record.provisional:
        yield Finding(
            "These verdicts are provisional",
            "They come from the first pass of a fit that has not ended. Review can begin, and its "
            "decisions hold for the final verdicts.",
        )
    if record.all_right_at_once is not None:
        yield Finding(
            f"Exact-match accuracy (all {record.target.words.attributes}): "
            f"{record.all_right_at_once:.1%}",
            "This is the share of test images for which every prediction is right.",
        )
    if leaked := headlines[0].first.validation_leaked:
        yield Finding(
            f"Leaked validation images: {leaked:,}",
            "They have a copy in the training set; see duplicates.csv.",
        )
    yield from _shared_with_training(headlines, record)
    if faults := [f"{number:,} {fault}" for fault, number in record.faults.items() if number]:
        yield Finding(f"Image quality: {', '.join(faults)}", "See the notes in samples.csv.")
    if (option := _without_pretraining(record)) and any(map(_has_low_accuracy, headlines)):
        yield Finding(
            "The features may be too weak for these classes",
            f"This run uses no pretrained backbone. A fit without {option} does.",
        )


def _shared_with_training(headlines: list[Headline], record: Record) -> Iterator[Finding]:
    """Say what the held-out splits have in common with training, beyond the copies."""
    figures = headlines[0].first
    for split, shared in figures.shared.items():
        leaked = figures.leaked if split == "test" else figures.validation_leaked
        if shared.related <= leaked and not shared.in_training_groups:
            continue
        reasons = []
        if number := shared.in_training_groups:
            reasons.append(f"{number:,} in a group that is also in training")
        if number := shared.related - shared.in_training_groups:
            reasons.append(f"{number:,} with a copy or a very similar image in training")
        text = f"{'; '.join(reasons)}. The accuracy on such images may be too high."
        rest = figures.accuracy_without_related
        if split == "test" and len(record.classes) == 1 and rest is not None:
            text += f" On the others it is {rest:.1%}."
        yield Finding(
            f"{split.capitalize()} images related to training images: "
            f"{shared.related:,} of {shared.images:,}",
            f"{text} See the notes in {split}_samples.csv.",
        )


def _on_classes(figures: Figures) -> Iterator[Finding]:
    if figures.too_small:
        yield Finding(
            "Classes too small or too hard to judge",
            f"{some(figures.too_small, 10)}. Their labels are unjudged, unless flagged.",
        )
    if figures.mostly_junk:
        yield Finding(
            "Classes that are mostly off-topic",
            f"{some(figures.mostly_junk, 10)}. Over half of their images are flagged as out of "
            "set. Collect them again; or, if those images belong, say so with --describe.",
        )
    if figures.unusual:
        yield Finding(
            f"In unusual groups, not flagged: {count(figures.unusual, 'image')}",
            "They resemble each other, but not their class: off-topic, or a real minority.",
        )
    if figures.overlapping:
        yield Finding(
            "Overlapping classes",
            f"{_pairs(figures.overlapping)}. The same pictures occur under both labels, so a "
            "mix-up counts as no error. If they mean one thing, labelsift rename merges them.",
        )
    if figures.inseparable:
        yield Finding(
            "Classes that the features cannot tell apart",
            f"{_pairs(figures.inseparable)}. Mix-ups between them are not flagged.",
        )


def _pairs(pairs: list[list[str]]) -> str:
    shown = [" and ".join(some([name]) for name in pair) for pair in pairs[:MAX_PAIRS]]
    if len(pairs) > MAX_PAIRS:
        shown.append(count(len(pairs) - MAX_PAIRS, "more pair"))
    return "; ".join(shown)


def _on_the_baseline(figures: Figures) -> Finding:
    comparison, unknown = (
        figures.comparison,
        "This run does not show whether cleaning helps the model",
    )
    interval = comparison.difference_interval if comparison else None
    # A model that learns the labels' mistakes agrees with them more, so only a lead counts.
    if comparison and comparison.basis != "test" and not (interval and interval[0] > 0):
        return Finding(unknown, "That takes a test set with right labels (fit --test).")
    if not comparison or comparison.plain_accuracy is None:
        return Finding(unknown, "No baseline was trained.")
    if not interval:
        return Finding(unknown, "It is of an earlier release. Run the same fit command again.")
    title = {
        "better": "Cleaning helps the model",
        "undecided": "Cleaning does not measurably help the model",
        "worse": "Cleaning makes the model worse",
    }[outcome_of(interval)]
    return Finding(
        title,
        "Accuracy against a baseline that is trained on the given labels: "
        f"{points(comparison.accuracy - comparison.plain_accuracy, interval)}.",
    )


def _low_recall(figures: Figures) -> Iterator[Finding]:
    recalls = {
        name: scores["recall"] or 0
        for name, scores in figures.per_class.items()
        if (scores["images"] or 0) >= FEWEST_IMAGES
    }
    weak = sorted((recall, name) for name, recall in recalls.items() if recall < WEAK_RECALL)
    if weak and len(weak) < len(recalls):
        named = ", ".join(f"{some([name])} {recall:.0%}" for recall, name in weak[:3])
        more = f" and {len(weak) - 3:,} more" * (len(weak) > 3)
        on_test_set = figures.comparison and figures.comparison.basis == "test"
        basis = "on the test set" if on_test_set else "against the given labels"
        floor = f" Classes of under {FEWEST_IMAGES} images are left out."
        floor *= len(recalls) < len(figures.per_class)
        yield Finding(f"Low recall {basis}", f"{named}{more}.{floor}")


def _zero_shot_accuracy(figures: Figures, classes: int) -> Iterator[Finding]:
    if (useful := figures.name_usefulness) is None:
        return
    # The usefulness is this accuracy, scaled so that a guess has 0, and cut off there.
    accuracy = f"{useful + (1 - useful) / classes:.0%}" if useful else "no better than chance"
    hint = " --describe can say what the classes look like." * (useful < USEFUL_NAMES)
    yield Finding(
        f"Zero-shot accuracy from the class names: {accuracy}",
        f"This is an estimate: the mean over the classes, on labels that are not in doubt.{hint}",
    )


def _has_low_accuracy(headline: Headline) -> bool:
    """Return whether the accuracy is lower than the labels that are surely wrong can explain."""
    interval, comparison = headline.first.noise_interval, headline.first.comparison
    if not (interval and comparison and (headline.uncertain or headline.nothing_judged)):
        return False
    return comparison.accuracy + interval[0] * (comparison.basis != "test") < WEAK_ACCURACY


def _without_pretraining(record: Record) -> str | None:
    """Return the option that has ruled out a pretrained backbone, if any has."""
    if "given" in record.model:
        return None
    if not MODES[record.settings["mode"]].pretrained:
        return "--mode"
    return "--backbone" if record.settings["backbone"] == "pixels" else None

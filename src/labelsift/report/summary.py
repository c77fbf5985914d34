"""What `fit` and `demo` print when they end."""

from collections.abc import Sequence
from pathlib import Path

from labelsift.audit.records import VERDICTS
from labelsift.data.store import representable
from labelsift.data.wording import count, some
from labelsift.report.findings import (
    JUNK_NOT_RULED_OUT,
    attribute_findings,
    next_commands,
    set_findings,
)
from labelsift.report.headline import Headline
from labelsift.runs.folder import REPORT, RunFolder


def summary(run: Path, more: Sequence[str] = ()) -> str:
    record, lines = RunFolder(run).record(), []
    headlines = [Headline(attribute, figures) for attribute, figures in record.figures.items()]
    if record.tags:
        lines += _tags(headlines)
    else:
        lines += [line for headline in headlines for line in _attribute(headline)]
    if record.all_right_at_once is not None:
        lines.append(f"All right at once: {record.all_right_at_once:.1%} of test images")
    lines += [
        *set_findings(record),
        *more,
        "",
        f"Verdicts: {run / 'samples.csv'}",
        f"Report:   {run / REPORT}",
        "Next:",
        *(f"  {line}" for line in next_commands(record, run)),
    ]
    return representable("\n".join(lines))


def _attribute(headline: Headline) -> list[str]:
    figures = headline.figures
    counts = figures.counts | {"clean": headline.judged_clean, "unjudged": figures.unjudged}
    words = {"clean": "not flagged"} if headline.is_uncertain else {}
    shown = [
        f"{n:,} {words.get(kind, kind)}" for kind, n in counts.items() if n or kind in VERDICTS
    ]
    caveat = "" if figures.junk_checked or headline.nothing_judged else f" ({JUNK_NOT_RULED_OUT})"
    lines = [f"{headline.attribute}: {', '.join(shown)}{caveat}"]
    if headline.interval_finding:
        lines += [f"  {line}" for line in headline.interval_finding.splitlines()]
    if figures.expected_right_flags is not None:
        lines.append(f"  Flags expected to be right: {figures.expected_right_flags:.0%}")
    if comparison := figures.comparison:
        name = "Test accuracy" if comparison.basis == "test" else "Accuracy on given labels"
        plain = comparison.plain_accuracy
        beside = "" if plain is None else f" (baseline, trained on the given labels: {plain:.1%})"
        held_out = ", out of fold" * (comparison.basis != "test" and bool(figures.per_class))
        lines.append(f"  {name}: {comparison.accuracy:.1%}{beside}{held_out}")
    lines += [f"  {finding}" for finding in attribute_findings(figures)]
    if headline.nothing_judged:
        lines.append(
            "  No label could be judged: the classes are too small, or the images do not tell "
            "them apart.\n  Check that the labels belong to these images, or try a larger "
            "--image-size or backbone."
        )
    if figures.unusual:
        lines.append(
            f"  In unusual groups, not flagged: {count(figures.unusual, 'image')}. They may be "
            "junk or a real minority; decide in review."
        )
    if figures.overlapping:
        lines += [f"  Overlapping classes: {some(names)}" for names in figures.overlapping[:5]]
        if len(figures.overlapping) > 5:
            lines.append(f"  And {count(len(figures.overlapping) - 5, 'more pair')} of them.")
        lines.append(
            "  People use these labels for one thing, so mixing them up counts as no error. "
            "labelsift rename merges them."
        )
    if headline.gain and headline.gain.outcome == "worse":
        lines.append("  Cleaning does not help here. Look at the flags before you act on them.")
    return lines


def _tags(headlines: list[Headline]) -> list[str]:
    """Sum up all tags, since there may be hundreds."""
    flags = sum(headline.flags for headline in headlines)
    missing = sum(headline.figures.missing_tags for headline in headlines)
    lines = [f"{count(len(headlines), 'tag')}: {missing:,} missing, {flags - missing:,} wrong"]
    if flags:
        right = sum(
            headline.flags * (headline.figures.expected_right_flags or 0) for headline in headlines
        )
        most = [
            headline.attribute
            for headline in sorted(headlines, key=lambda a: -a.flags)
            if headline.flags
        ]
        lines += [
            f"  Flags expected to be right: {right / flags:.0%}",
            f"  Most flagged: {some(most)}",
        ]
    if uncertain := [headline.attribute for headline in headlines if headline.is_uncertain]:
        lines.append(f"  The share of wrong labels is uncertain for {some(uncertain)}.")
    if unjudged := [headline.attribute for headline in headlines if headline.nothing_judged]:
        lines.append(f"  Too rare or too hard to judge: {some(unjudged)}.")
    return lines

"""What `fit` and `demo` print when they end."""

import shlex
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from labelsift.data.store import representable
from labelsift.report.answer import Answer
from labelsift.runs.folder import REPORT, RunFolder


def summary(run: Path, more: Sequence[str] = ()) -> str:
    record, lines = RunFolder(run).record(), []
    for attribute, figures in record.figures.items():
        lines += _attribute(Answer(attribute, figures))
    if record.all_right_at_once is not None:
        lines.append(f"All right at once: {record.all_right_at_once:.1%} of test images")
    name = shlex.quote(f"./{run}" if str(run).startswith("-") else str(run))
    lines += [
        *more,
        "",
        f"Verdicts: {run / 'samples.csv'}",
        f"Report:   {run / REPORT}",
        "Next:",
        f"  labelsift review {name}",
        f"  labelsift export {name} --format csv --out cleaned.csv",
        f"  labelsift predict {name} IMAGES --out predictions.csv",
    ]
    return representable("\n".join(lines))


def _attribute(answer: Answer) -> list[str]:
    figures = answer.figures
    counts = [f"{n:,} {kind}" for kind, n in figures.counts.items() if n or kind != "unlabeled"]
    lines = [f"{answer.attribute}: {', '.join(counts)}"]
    if figures.expected_right_flags is not None:
        lines.append(f"  Flags expected to be right: {figures.expected_right_flags:.0%}")
    if comparison := figures.comparison:
        name = "Test accuracy" if comparison.basis == "test" else "Accuracy on given labels"
        plain = comparison.plain_accuracy
        beside = "" if plain is None else f" (plain training: {plain:.1%})"
        lines.append(f"  {name}: {comparison.accuracy:.1%}{beside}")
    if answer.gain and answer.gain.outcome == "worse":
        lines.append("  Cleaning does not help here. Look at the flags before you act on them.")
    return lines


def found_noise(samples: pd.DataFrame, key: pd.DataFrame) -> list[str]:
    kind, verdict = samples["path"].map(key["kind"]), samples["verdict"]

    def flagged(planted: str) -> str:
        own = verdict[kind == planted]
        return f"{(own != 'clean').sum()} of {len(own)}"

    return [
        f"Planted noise found: {flagged('mislabeled')} flipped labels, "
        f"{flagged('out_of_set')} outsiders. Clean images flagged: {flagged('clean')}."
    ]

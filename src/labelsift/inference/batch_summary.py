"""What `check` says about a batch."""

from labelsift.audit.records import VERDICTS
from labelsift.data.tag_format import NO
from labelsift.data.wording import count, some
from labelsift.inference.gate import Batch


def describe_batch(batch: Batch) -> str:
    return "\n".join(_tag_lines(batch) if batch.has_tags else _class_lines(batch))


def _class_lines(batch: Batch) -> list[str]:
    lines = []
    for attribute, samples in batch.samples.groupby("attribute", sort=False):
        counts = samples["verdict"].where(samples["judged"], "unjudged").value_counts()
        kinds = dict.fromkeys([*VERDICTS, *counts.index])
        listed = ", ".join(f"{counts.get(kind, 0):,} {kind}" for kind in kinds)
        lines.append(f"{attribute}: {listed}")
        if (noise := batch.noise[str(attribute)]).labels:
            lowest, highest = noise.interval
            doubt = "; the labels alone do not settle it" * noise.is_in_doubt
            lines.append(f"  Wrong labels: {lowest:.1%} to {highest:.1%} (90% interval){doubt}")
    return lines


def _tag_lines(batch: Batch) -> list[str]:
    samples, noise = batch.samples, batch.noise.values()
    flags = samples[samples["verdict"] == "mislabeled"]
    missing = int((flags["label"] == NO).sum())
    lowest, highest = (sum(tag.interval[end] * tag.labels for tag in noise) for end in (0, 1))
    lines = [
        f"tags: {missing:,} missing and {len(flags) - missing:,} wrong, on "
        f"{flags['path'].nunique():,} of {count(samples['path'].nunique(), 'image')}",
        f"  Missing or wrong tags: {lowest:,.0f} to {highest:,.0f} (sum of 90% intervals)",
    ]
    if in_doubt := [name for name, tag in batch.noise.items() if tag.is_in_doubt]:
        lines.append(f"  The labels alone do not settle it for {some(in_doubt)}.")
    return lines

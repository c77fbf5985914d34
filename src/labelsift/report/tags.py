"""All the tags of a run as one section, whose size does not depend on the number of images."""

from dataclasses import dataclass

import pandas as pd

from labelsift.data.tag_format import YES
from labelsift.report.details import IMAGES_PER_TURN, MAX_CLASSES
from labelsift.runs.record import Figures
from labelsift.runs.results import Results


@dataclass(frozen=True)
class TagSummary:
    images: int
    flagged_images: int
    counts: dict[str, int]  # of the tags that are "given", "missing" and "wrong"
    expected_right_flags: float | None  # of the flags that are not trusted
    # tag, given, missing, wrong, judged, precision, recall; those with most flags
    by_tag: pd.DataFrame
    tag_count: int
    unjudged: list[str]
    mean_scores: dict[str, float]  # precision and recall, over the tags that have them
    on_test_set: bool
    likeliest: dict[str, pd.DataFrame]  # rows of samples, under "missing" and "wrong"

    @classmethod
    def of(cls, results: Results, images_per_grid: int) -> "TagSummary":
        samples, figures = results.samples, results.record.figures
        given, flagged = samples["label"] == YES, samples["verdict"] == "mislabeled"
        marks = pd.DataFrame(
            {"given": given, "missing": flagged & ~given, "wrong": flagged & given}
        )
        by_tag = marks.groupby(samples["attribute"]).sum().reindex(list(figures), fill_value=0)
        counts = {str(name): int(total) for name, total in by_tag.sum().items()}
        by_tag["judged"] = [YES not in of_tag.too_small for of_tag in figures.values()]
        scores = pd.DataFrame(map(_scores, figures.values()), by_tag.index, dtype=float)
        most_flags_first = (-by_tag["missing"] - by_tag["wrong"]).argsort(kind="stable")
        listed = by_tag.join(scores).iloc[most_flags_first[:MAX_CLASSES].to_numpy()]
        open_flags = samples["p_mislabeled"][flagged & ~samples["trusted"]]
        comparisons = [of_tag.comparison for of_tag in figures.values() if of_tag.comparison]
        return cls(
            images=samples["path"].nunique(),
            flagged_images=samples["path"][flagged].nunique(),
            counts=counts,
            expected_right_flags=float(open_flags.mean()) if len(open_flags) else None,
            by_tag=listed.rename_axis("tag").reset_index(),
            tag_count=len(figures),
            unjudged=by_tag.index[~by_tag["judged"]].tolist(),
            mean_scores={str(name): mean for name, mean in scores.mean().dropna().items()},
            on_test_set=any(comparison.basis == "test" for comparison in comparisons),
            likeliest={
                kind: _likeliest(samples[marks[kind]], images_per_grid)
                for kind in ("missing", "wrong")
            },
        )


def _scores(figures: Figures) -> dict[str, float | None]:
    of_tag = figures.per_class.get(YES, {})
    return {name: of_tag.get(name) for name in ("precision", "recall")}


def _likeliest(flagged: pd.DataFrame, number: int) -> pd.DataFrame:
    """Return the likeliest flags, from each tag in turn. Trusted labels come last."""
    rows = flagged.sort_values("p_mislabeled", ascending=False, kind="stable")
    rows["turn"] = rows.groupby(["trusted", "attribute"]).cumcount() // IMAGES_PER_TURN
    chosen = rows.sort_values(["trusted", "turn"], kind="stable").head(number)
    return chosen.sort_values(["trusted", "p_mislabeled"], ascending=[True, False])

"""What the votes say about each annotator: their accuracy, confusions and patterns."""

import numpy as np
import pandas as pd
from scipy.stats import beta

from labelsift.audit.interval import TAIL
from labelsift.audit.records import NO_LABEL, Votes

UNIFORM_PRIOR_VOTES = 2  # an accuracy starts at the crowd's, with the weight of a uniform prior
STRONG_EVIDENCE = np.log(20)  # a log-likelihood ratio, which it takes to name a pattern
CONSTANT_SHARE = 0.9  # of one label among the votes of someone who "always" gives it


def annotator_table(
    votes: Votes, classes: np.ndarray, posterior: np.ndarray, shared_mistakes: float
) -> pd.DataFrame:
    """Return a row for each annotator, given each image's `posterior` over its `classes`.

    No vote can be right on an outsider, so a vote counts as far as its image is a member of a
    class. The 90% interval allows for `shared_mistakes`, by which the consensus may flatter all.
    """
    counts = np.bincount(votes.annotators[votes.annotators >= 0], minlength=votes.n_annotators)
    everyone = pd.RangeIndex(votes.n_annotators, name="annotator")
    is_vote = classes[votes.rows] == votes.labels[:, None]
    table = pd.DataFrame(
        {
            "annotator": votes.annotators,
            "label": votes.labels,
            "consensus": classes[np.arange(len(classes)), posterior.argmax(1)][votes.rows],
            "weight": posterior.sum(1, dtype=float)[votes.rows],
            "right": posterior[votes.rows].sum(1, dtype=float, where=is_vote),
        }
    )
    usual = (table["right"].sum() + 1) / (table["weight"].sum() + UNIFORM_PRIOR_VOTES)
    table["variance"] = table["right"] * (table["weight"] - table["right"])
    sums = table.groupby("annotator").sum().reindex(everyone, fill_value=0)
    size = sums["weight"] + UNIFORM_PRIOR_VOTES
    accuracy = (sums["right"] + UNIFORM_PRIOR_VOTES * usual) / size
    # A vote whose image has an uncertain class says less than a whole one.
    size /= 1 + sums["variance"] / (size * accuracy * (1 - accuracy))
    low, high = beta.ppf([[TAIL], [1 - TAIL]], accuracy * size, (1 - accuracy) * size)
    judged = table[(table["annotator"] >= 0) & (table["weight"] > 0.5)]
    confusions = _commonest_confusions(judged).reindex(everyone, fill_value=NO_LABEL)
    return pd.DataFrame(
        {
            "votes": counts,
            "accuracy": accuracy,
            "accuracy_low": np.minimum(low * (1 - shared_mistakes), accuracy),
            "accuracy_high": np.maximum(high, accuracy),
            "confuses": confusions["consensus"],
            "confused_with": confusions["label"],
            "pattern": _patterns(judged).reindex(everyone, fill_value=""),
        }
    ).reset_index()


def _commonest_confusions(table: pd.DataFrame) -> pd.DataFrame:
    """Return each annotator's commonest pair of class and wrong vote, if it occurs twice."""
    wrong = table[table["label"] != table["consensus"]]
    counts = wrong.groupby(["annotator", "consensus", "label"]).size()
    ranked = counts[counts > 1].sort_values(ascending=False, kind="stable").reset_index()
    return ranked.drop_duplicates("annotator").set_index("annotator")


def _patterns(table: pd.DataFrame) -> pd.Series:
    """Name those whose votes are likelier by chance than with half of the crowd's skill.

    Chance is how often a person's votes would be right if shuffled among their own images, so
    someone who was only shown one class is not named.
    """

    def matching(*columns: str) -> pd.Series:
        return table.groupby(["annotator", *columns])["right"].transform("size")

    def by_annotator(values: pd.Series) -> pd.Series:
        return values.groupby(table["annotator"]).sum()

    sizes = table.groupby("annotator").size()
    labels, classes = (
        table.groupby(["annotator", column]).size().rename_axis(["annotator", "class"])
        for column in ("label", "consensus")
    )
    hits = by_annotator(table["right"] / table["weight"])
    by_chance = (labels * classes).groupby("annotator").sum() / sizes
    skill = max((hits - by_chance).sum() / ((sizes - by_chance).sum() + 1), 0) / 2
    chance = (by_chance + 0.5) / (sizes + 1)
    skilled = chance + skill * (1 - chance)
    guessing = hits * np.log(chance / skilled) - (sizes - hits) * np.log1p(-skill)
    # Someone who swaps classes is wrong but not random: the class predicts each left-out vote.
    share = matching("label") / matching()
    predicted = (matching("consensus", "label") - 1 + share) / matching("consensus")
    systematic = by_annotator(np.log(predicted / share))
    named = (guessing > STRONG_EVIDENCE) & (systematic < STRONG_EVIDENCE)
    constant = labels.groupby("annotator").max() >= CONSTANT_SHARE * sizes
    return pd.Series(np.select([named & constant, named], ["constant", "random"], ""), sizes.index)

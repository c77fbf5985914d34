"""Summarise `verdicts.py --variants --json FILE`: the ablations, and the constants left out.

    python benchmarks/constants.py FILE

For each data set in turn, the best variant of the constants is chosen on all other sets, and is
scored on that one. A task's data set is its name up to the first hyphen.
"""

import sys

import pandas as pd
from scoring import markdown
from verdicts import ABLATIONS

MOST_CLEAN_FLAGGED = 1.5  # percent; a variant that flags more of any clean task is not chosen
REAL = ["human-light", "human-open", "roman-raw", "scenes-crowd"]


def summary(rows: pd.DataFrame) -> pd.Series:
    rows = rows.set_index("task")
    flips, far, clean = (rows.filter(regex=kind, axis=0) for kind in ("flip|pair", "far", "clean"))
    figures = {
        "flips F1": flips["F1"].mean(),
        "flips AP": flips["AP"].mean(),
        "far F1": far["F1 out of set"].mean(),
        "most clean flagged": clean["clean flagged"].max(),
        "real F1": rows["F1"].reindex(REAL).mean(),
        "real AP": rows["AP"].reindex(REAL).mean(),
        "web AP": rows.filter(like="web", axis=0)["AP"].mean(),
    }
    return pd.Series(figures)


def best_variant(rows: pd.DataFrame) -> str:
    """Return the variant with the highest F1 and AP, where each data set counts once."""
    quality = rows.assign(quality=rows[["F1", "AP"]].mean(axis="columns"))
    quality = quality.groupby(["variant", "set"])["quality"].mean().groupby("variant").mean()
    flagged = rows[rows["F1"].isna()].groupby("variant")["clean flagged"].max()
    return str(quality[flagged <= max(MOST_CLEAN_FLAGGED, flagged.min())].idxmax())


def main() -> None:
    rows = pd.read_json(sys.argv[1], lines=True)
    rows["set"] = rows["task"].str.split("-").str[0]
    ablations = {name: summary(rows[rows["variant"] == name]) for name in ABLATIONS}
    print(markdown(pd.DataFrame(ablations).T.rename_axis("model")), end="\n\n")

    rows = rows[(rows["variant"] == "whole") | ~rows["variant"].isin(ABLATIONS)]
    chosen = {name: best_variant(rows[rows["set"] != name]) for name in rows["set"].unique()}
    left_out = rows[rows["variant"] == rows["set"].map(chosen)]
    table = {"defaults": ablations["whole"], "chosen without the set": summary(left_out)}
    print(markdown(pd.DataFrame(table).T.rename_axis("constants")), end="\n\n")
    for name, variant in chosen.items():
        print(f"without {name}: {variant}")


if __name__ == "__main__":
    main()

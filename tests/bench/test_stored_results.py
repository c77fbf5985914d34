"""The published record in results/."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest

RESULTS = Path(__file__).parents[2] / "results"
TABLES = sorted(RESULTS.glob("*.csv"))


def test_the_tables_use_every_cell_and_each_cell_names_its_commit():
    cells = {file.stem: json.loads(file.read_bytes()) for file in RESULTS.glob("cells/*.json")}
    assert set(pd.concat(map(pd.read_csv, TABLES)).cell) == set(cells)
    assert all(re.fullmatch("[0-9a-f]{40}", cell["commit"] or "") for cell in cells.values())


@pytest.mark.parametrize("table", TABLES, ids=lambda table: table.stem)
def test_no_seed_is_skipped_or_repeated_and_the_small_tables_have_three(table):
    fewest = 3 if re.search("-table.*-small", table.stem) else 1
    for seeds in pd.read_csv(table).groupby(["row", "heading"]).seed.agg(sorted):
        assert seeds == list(range(max(len(seeds), fewest)))


@pytest.mark.parametrize("table", TABLES, ids=lambda table: table.stem)
def test_a_page_names_the_commits_of_its_cells(table):
    files = [RESULTS / "cells" / f"{cell}.json" for cell in pd.read_csv(table).cell]
    named = re.findall("[0-9a-f]{40}", table.with_suffix(".md").read_text(encoding="utf-8"))
    assert set(named) == {json.loads(file.read_bytes())["commit"] for file in files}

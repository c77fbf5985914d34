"""The built-in experiments."""

import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from PIL import Image

from labelsift import LabelsiftError
from labelsift.bench.experiment import built_in_names, load_experiment
from labelsift.config.loading import load_settings
from labelsift.methods import METHODS

NAMES = built_in_names()
TABLE_OPTIONS = [
    *("--label-column", "colour", "--label-column", "<dark|$>"),
    *("--group-column", "sender", "--unlabeled", "?"),
]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """Shared, as experiments share cells."""
    return tmp_path_factory.mktemp("sweep")


def test_the_list_has_every_table_and_figure(bench):
    listed = {line.split()[0] for line in bench("--list").stdout.splitlines()}
    assert listed >= {
        *(f"wang-table{number}" for number in range(2, 8)),
        *(f"wang-figure{number}" for number in range(4, 9)),
        *(f"a2nl-table{number}" for number in ("1a", "1b", "2")),
        *(f"a2nl-figure{number}" for number in range(5, 9)),
    }


@pytest.fixture
def plots(monkeypatch):
    """The figures that are saved."""
    figures, save = [], Figure.savefig
    monkeypatch.setattr(
        Figure, "savefig", lambda self, *args, **kw: figures.append(self) or save(self, *args, **kw)
    )
    return figures


def assert_shows_the_results(plot, kind, figures):
    """A comparison draws the table's figures. Other plots have content in each row of panels."""
    if kind in ("bars", "lines"):
        (axes,) = plot.axes
        heights = [bar.get_height() for bar in axes.patches]
        drawn = heights or np.concatenate([line.get_ydata() for line in axes.lines]).astype(float)
        shown = figures[figures.heading.isin([tick.get_text() for tick in axes.get_xticklabels()])]
        means = shown.groupby(["row", "heading"])["last"].mean().dropna()
        assert len(means) > 1
        assert sorted(value for value in drawn if not np.isnan(value)) == pytest.approx(
            sorted(means)
        )
        return
    for axes in plot.axes:
        if axes.get_subplotspec().is_first_col():
            contents = [image.get_array() for image in axes.images]
            contents += [line.get_xydata() for line in axes.lines]
            contents += [points.get_offsets() for points in axes.collections]
            assert any(np.nanstd(content) > 0 for content in contents if content.size)


def stored_figure(experiment, line, cell):
    """Return what the CSV's `line` must say, from the raw cell; None if it is by attribute."""
    if line.heading not in experiment.columns:
        return None
    measure = experiment.spec("smoke", line.heading, line.row).measure
    value = 100 - cell["last"]["accuracy"] if measure == "error" else cell["last"][measure]
    return np.nan if value is None else value


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.slow
def test_runs_at_smoke_scale(name, bench, stored, plots, data, table_data, outsiders, out):
    experiment = load_experiment(name)
    if experiment.data:
        bench(name, data=data, outsiders=outsiders, out=out)
    else:
        bench(name, *TABLE_OPTIONS, data=table_data, labels=table_data / "labels.csv", out=out)
    with Image.open(out / f"{name}-smoke.png") as plot:
        assert plot.format == "PNG"
    figures = (
        pd.read_csv(out / f"{name}-smoke.csv", dtype={"row": str, "heading": str})
        if experiment.rows
        else None
    )
    assert_shows_the_results(plots[-1], experiment.plot, figures)
    page = (out / f"{name}-smoke.md").read_text("utf-8")
    assert "Left out" not in page
    if experiment.rows:
        assert set(figures.row) == {r for r, v in experiment.rows.items() if v.runs_at("smoke")}
        assert figures.groupby("row").size().nunique() == 1
        # After two epochs, `auto` may flag nothing, and no flags have no precision.
        undefined = (
            (figures.row == "auto") & (figures.heading == "Precision") & figures["last"].isna()
        )
        assert figures["last"][~undefined].between(0, 100).all()
        cells = stored(out)
        for line in figures.itertuples():
            if (expected := stored_figure(experiment, line, cells[line.cell])) is not None:
                assert line.last == pytest.approx(expected, nan_ok=True)
    if name == "wang-table3":  # two epochs teach a network nothing, but the audit needs none
        assert figures["last"][figures.row == "auto"].min() > 85
    if name == "a2nl-table2":
        assert r"| Attribute colour | Attribute \<dark\|\$\> | ALL |" in page
        majority = figures[figures.row == "Majority class"].set_index("heading")["last"]
        assert majority["Balanced accuracy <dark|$>"] == 50
    if name == "wang-table2":
        assert "contrastive loss: Iterative." in page


@pytest.mark.parametrize("name", NAMES)
def test_all_scales_give_every_method_the_same_network_data_and_epochs(name):
    experiment = load_experiment(name)
    assert [scale for scale in experiment.scales if scale != "medium"] == [
        "smoke",
        "small",
        "paper",
    ]
    assert set(experiment.paper) <= set(experiment.rows)
    assert all(len(figures) <= len(experiment.columns) for figures in experiment.paper.values())
    for scale in experiment.scales:
        columns = [name for name, column in experiment.columns.items() if column.runs_at(scale)]
        assert columns
        for column in columns if experiment.rows else ():
            specs = [experiment.spec(scale, column, row) for row in experiment.rows]
            settings = [load_settings(spec.settings) for spec in specs]
            assert {"auto"} < {s.method for s in settings} <= set(METHODS)
            assert (
                len({(s.mode, s.backbone, s.epochs, s.augment, s.training) for s in settings}) == 1
            )
            assert len({(s.train_images, s.test_images, s.held_out) for s in specs}) == 1


def test_without_the_extra_the_command_says_what_to_install(bench, data, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(LabelsiftError, match=r"labelsift\[bench\]"):
        bench("wang-table2", data=data, out=tmp_path / "out")


def test_plain_natt_has_the_same_stages_and_stops_after_the_last_unit(
    bench, stored, data, tmp_path
):
    file = tmp_path / "natt.toml"
    file.write_text(
        'extends = "a2nl-table1a"\n[scales.smoke.settings]\nepochs = 12\n'
        "a2nl = { units = 3, warm_up = 0.25, unit_length = 0.17 }\n"
    )
    bench(file, data=data, out=tmp_path / "out", method="a2nl")
    cells = stored(tmp_path / "out").values()
    assert sorted(len(cell["curve"]) for cell in cells) == [3 + 2 * 2, 12, 12]
    assert [len(cell["noise_units"]) for cell in cells] == [3, 3, 3]


def test_the_tuned_row_of_the_papers_scale_has_the_defaults_of_iterative():
    spec = load_experiment("wang-table2").spec("paper", "CIFAR-100", "Iterative, tuned")
    assert load_settings(spec.settings).iterative == load_settings({}).iterative

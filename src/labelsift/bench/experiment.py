"""Experiment files: a grid of rows by columns, each cell the sum of four layers of TOML."""

import math
import tomllib
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from labelsift.config.loading import Tree
from labelsift.config.training import Count
from labelsift.errors import LabelsiftError

BUILT_IN = Path(__file__).with_name("experiments")

Schema = TypeVar("Schema", bound=BaseModel)
Measure = Literal[
    "accuracy",
    "error",
    "attribute-error",
    "balanced-accuracy",
    "top-5",
    "precision",
    "recall",
    "probe",
]
Plot = Literal["bars", "lines", "examples", "detection", "flagged", "features", "units"]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Spec(Strict):
    """The settings of one cell of the grid."""

    settings: Tree = {}  # as in a --config file
    noise: dict[str, float | list[float]] = {}
    outsiders: str | None = None  # the name of an image set
    probe: str | None = None
    classes: Annotated[int, Field(ge=2)] | None = None
    train_images: Count | None = None
    test_images: Count | None = None
    held_out: Annotated[float, Field(gt=0, le=0.5)] = 0.1
    trusted: Annotated[float, Field(ge=0, le=1)] = 0.0
    clean_only: bool = False  # a bound: the noisy images are left out, by the answer key
    true_matrix: bool = False  # the method is given the true transition matrix
    majority: bool = False  # nothing is trained; the commonest label is always predicted
    stop_after_units: bool = False
    keep_features: bool = False
    measure: Measure = "accuracy"


class Scale(BaseModel):
    """Its other keys are a layer of every cell."""

    model_config = ConfigDict(extra="allow", frozen=True)
    seeds: Count = 1


class Line(BaseModel):
    """A row or a column. Its other keys are a layer of each of its cells."""

    model_config = ConfigDict(extra="allow", frozen=True)
    scales: list[str] | None = None  # None for all

    def runs_at(self, scale: str) -> bool:
        return self.scales is None or scale in self.scales


class Experiment(Strict):
    name: str
    title: str
    data: str = ""  # the published set that the paper trains on
    plot: Plot = "bars"
    note: str = ""
    cell: Tree = {}
    scales: dict[str, Scale]
    rows: dict[str, Line] = {}
    columns: Annotated[dict[str, Line], Field(min_length=1)]
    paper: dict[str, list[float]] = {}  # by row, in the order of the columns; nan for none

    def spec(self, scale: str, column: str, row: str | None = None) -> Spec:
        tree = self.cell
        for layer in (self.scales[scale], self.columns[column], self.rows.get(row or "", Line())):
            tree = merged(tree, layer.model_extra or {})
        return _validated(Spec, tree, self.name)

    def published(self, row: str, column: str) -> float | None:
        figure = dict(zip(self.columns, self.paper.get(row, ()), strict=False)).get(column)
        return None if figure is None or math.isnan(figure) else figure


def built_in_names() -> list[str]:
    """Name the experiments. Files that start with an underscore are parts of the others."""
    return sorted(file.stem for file in BUILT_IN.glob("[!_]*.toml"))


def load_experiment(name: str) -> Experiment:
    """Load a built-in experiment by name, or a file that ends in .toml."""
    file = _file(name, Path())
    return _validated(Experiment, _read(file, ()) | {"name": file.stem}, name)


def merged(under: Tree, over: Tree) -> Tree:
    both = [key for key in over if isinstance(over[key], dict) and isinstance(under.get(key), dict)]
    return under | over | {key: merged(under[key], over[key]) for key in both}


def _file(name: str, beside: Path) -> Path:
    if name.endswith(".toml"):
        return (beside / name).resolve()
    if name not in (file.stem for file in BUILT_IN.glob("*.toml")):
        raise LabelsiftError(
            f"There is no experiment {name!r}. `labelsift bench --list` names them; "
            "a file of your own must end in .toml."
        )
    return BUILT_IN / f"{name}.toml"


def _read(file: Path, children: tuple[Path, ...]) -> Tree:
    if file in children:
        raise LabelsiftError(f"The experiment {file} extends itself. Correct its `extends`.")
    try:
        contents = tomllib.loads(file.read_text("utf-8-sig"))
    except OSError as error:
        raise LabelsiftError(f"Cannot open {file}: {error.strerror}. Check the path.") from error
    except ValueError as error:
        raise LabelsiftError(f"{file} is not TOML in UTF-8: {error}. Correct it.") from error
    parents = contents.pop("extends", [])
    tree: Tree = {}
    for parent in parents if isinstance(parents, list) else [parents]:
        tree = merged(tree, _read(_file(str(parent), file.parent), (*children, file)))
    return merged(tree, contents)


def _validated(model: type[Schema], tree: Tree, name: str) -> Schema:
    try:
        return model.model_validate(tree)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        raise LabelsiftError(
            f"The experiment {name} is wrong at {key}: {first['msg']}. "
            "docs/experiments.md lists the keys."
        ) from error

"""Settings from a preset, a config file and arguments, each on top of the one before."""

import difflib
import os
import tomllib
from dataclasses import fields
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from labelsift.config.modes import MODES
from labelsift.config.settings import Settings
from labelsift.config.training import PRESETS
from labelsift.errors import LabelsiftError

SCRATCH_BACKBONE = "conv6"
# The edition goes up when a default changes, or when the same input and settings give other
# results: a run of an earlier edition is neither resumed nor kept as it is. FORMER has the
# defaults, presets' included, that changed after each edition, as (old value, new value).
EDITION = 4
FORMER: dict[int, dict[str, tuple[object, object]]] = {
    1: {
        "iterative.pull_weight": (0.1, 1.0),
        "training.trainable_blocks": (2, 4),
        "a2nl.unit_decay_end": (1.0, 0.01),
    },
    2: {"names": (False, None)},
    3: {"backbone": ("facebook/dinov2-small", None), "auto.warm_up": (0.3, None)},
}

Tree = dict[str, Any]


def load_settings(config: str | os.PathLike[str] | Tree | None = None, **given: Any) -> Settings:
    """Lay the `given` values, but for None, over `config`: a TOML file, a preset or a dict."""
    if config is None or isinstance(config, dict):
        tree = dict(config or {})
    elif not isinstance(config, str | os.PathLike):
        raise LabelsiftError(
            f"`config` cannot be a {type(config).__name__}. Give a path or a dict."
        )
    elif str(config) in PRESETS:
        tree = {"preset": str(config)}
    else:
        tree = _read(Path(config))
    if (preset := tree.pop("preset", None)) is not None:
        if not isinstance(preset, str) or preset not in PRESETS:
            raise LabelsiftError(f"There is no preset {preset!r}. Use {', '.join(PRESETS)}.")
        tree = _merged(PRESETS[preset], tree)
    tree |= {name: value for name, value in given.items() if value is not None}
    for name in ("label_columns", "annotator_columns", "unlabeled", "exclude"):
        if isinstance(tree.get(name), str):
            tree[name] = [tree[name]]
    if tree.get("exclude"):
        tree["names"] = True
    if (mode := MODES.get(str(tree.get("mode")))) and not mode.pretrained:
        tree.setdefault("backbone", SCRATCH_BACKBONE)
    return from_json(tree)


def from_json(tree: Tree) -> Settings:
    try:
        return TypeAdapter(Settings).validate_python(tree)
    except ValidationError as error:
        raise LabelsiftError(_explained(error)) from error


def as_json(settings: Settings) -> Tree:
    return TypeAdapter(Settings).dump_python(settings, mode="json")


def differences(stored: Tree, edition: int, settings: Settings) -> list[str]:
    """Describe the settings that differ from the `stored` ones of a run of `edition`.

    A setting that was added or removed since then, or whose default has changed, is no difference.
    """
    before, now = _flat(as_json(Settings())) | _flat(stored), _flat(as_json(settings))
    for since in range(edition, EDITION):
        for name, (old_default, new_default) in FORMER.get(since, {}).items():
            if (before.get(name), now.get(name)) == (old_default, new_default):
                before[name] = new_default
    changed = [name for name in now if before[name] != now[name]]
    return [f"{name} was {_shown(before[name])} and is now {_shown(now[name])}" for name in changed]


def _read(file: Path) -> Tree:
    try:
        return tomllib.loads(file.read_text("utf-8-sig"))
    except OSError as error:
        raise LabelsiftError(
            f"Cannot open the config file {file}: {error.strerror}. Give a TOML file, or one of "
            f"the presets {', '.join(PRESETS)}."
        ) from error
    except ValueError as error:
        raise LabelsiftError(
            f"The config file {file} is not TOML in UTF-8: {error}. Write lines such as "
            'method = "a2nl", with text in straight quotes.'
        ) from error


def _merged(under: Tree, over: Tree) -> Tree:
    tables = [name for name in under if isinstance(under[name], dict)]
    both = {name: under[name] | over[name] for name in tables if isinstance(over.get(name), dict)}
    return under | over | both


def _flat(tree: Tree) -> Tree:
    flat: Tree = {}
    for name, value in tree.items():
        is_table = isinstance(value, dict)
        flat |= {f"{name}.{key}": v for key, v in value.items()} if is_table else {name: value}
    return flat


def _shown(value: object) -> str:
    return "not set" if value is None or value == [] else repr(value)


def _explained(error: ValidationError) -> str:
    first = error.errors()[0]
    known = [*_flat(as_json(Settings())), *(field.name for field in fields(Settings))]
    name = ".".join(map(str, first["loc"][:2]))
    if first["type"] == "unexpected_keyword_argument":
        last = name.rpartition(".")[2]
        near = [other for other in known if other.rpartition(".")[2] == last]
        near = near or difflib.get_close_matches(name, known, 1)
        cure = f"Did you mean {' or '.join(near)}?" if near else "See the manual for the settings."
        return f"There is no setting {name}. {cure}"
    name = name if name in known else str(first["loc"][0])
    rules = [e["msg"] for e in error.errors() if e["loc"][0] == first["loc"][0]]
    wanted = " or ".join(rule.removeprefix("Input should be ") for rule in dict.fromkeys(rules))
    return f"The setting {name} cannot be {first['input']!r}. It should be {wanted}."

"""Settings of the training loop and of single methods: the tables of a config file."""

from typing import Any

from pydantic import ConfigDict
from pydantic.dataclasses import dataclass

STRICT = ConfigDict(extra="forbid", allow_inf_nan=False)

# Config files by name: what a user writes goes on top of the preset.
PRESETS: dict[str, dict[str, Any]] = {}


@dataclass(frozen=True, config=STRICT)
class TrainingSettings:
    """[training]"""


@dataclass(frozen=True, config=STRICT)
class IterativeSettings:
    """[iterative]"""


@dataclass(frozen=True, config=STRICT)
class A2NLSettings:
    """[a2nl]"""


@dataclass(frozen=True, config=STRICT)
class AutoSettings:
    """[auto]"""

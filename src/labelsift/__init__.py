"""Train an image classifier that withstands wrong labels, and find those labels."""

from importlib import import_module
from typing import TYPE_CHECKING

from labelsift.errors import LabelsiftError

if TYPE_CHECKING:
    from labelsift.api.demo import demo
    from labelsift.api.fit import fit
    from labelsift.api.run import Run, load
    from labelsift.estimator import SiftClassifier

__all__ = ["LabelsiftError", "Run", "SiftClassifier", "demo", "fit", "load"]

# Imported on first use, so that `labelsift --help` does not wait for PyTorch.
_HOMES = {
    "Run": "api.run",
    "SiftClassifier": "estimator",
    "demo": "api.demo",
    "fit": "api.fit",
    "load": "api.run",
}


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("importlib.metadata").version("labelsift")
    if name in _HOMES:
        return getattr(import_module(f"labelsift.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'labelsift' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

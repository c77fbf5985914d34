"""The methods of learning from noisy labels, behind one interface: `train`, then `judge`."""

from collections.abc import Callable

from labelsift.audit.records import Labels
from labelsift.config import Settings
from labelsift.engine.plan import check_precision
from labelsift.errors import LabelsiftError
from labelsift.methods import auto_frozen, checked_finetune, network_training
from labelsift.methods.interface import Problem, Trained
from labelsift.methods.judging import judge
from labelsift.methods.registry import METHODS

__all__ = ["METHODS", "Problem", "Trained", "check_labels", "check_settings", "judge", "train"]

# By method and mode. All others train a network on the engine.
TRAINERS: dict[tuple[str, str], Callable[[Problem], Trained]] = {
    ("auto", "frozen"): auto_frozen.train,
    ("auto", "finetune"): checked_finetune.train,
}


def check_settings(settings: Settings) -> None:
    if settings.method not in METHODS:
        raise LabelsiftError(
            f"Unknown method {settings.method!r}. Give --method one of: {', '.join(METHODS)}."
        )
    check_precision(settings)


def check_labels(settings: Settings, labels: list[Labels]) -> None:
    """Refuse labels that the method cannot work with, before any image is read."""
    for attribute in labels:
        METHODS[settings.method].check(settings, attribute)


def train(problem: Problem) -> Trained:
    """Run the method that the settings name."""
    settings = problem.settings
    return TRAINERS.get((settings.method, settings.mode), network_training.train)(problem)

"""run.json: what was fitted, how, and with what result."""

import json
from dataclasses import asdict, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from pydantic.dataclasses import dataclass

from labelsift.data.tag_format import TagFormat
from labelsift.errors import LabelsiftError
from labelsift.runs.version import FORMAT_VERSION
from labelsift.targets import Target, target_of
from labelsift.targets.figures import Figures
from labelsift.targets.headlines import Headline


class DamagedRecord(LabelsiftError):
    pass


@dataclass(frozen=True)
class Fit:
    """One fit in a run's history. The counts are of training images."""

    time: str | None  # ISO 8601; None for a fit by an earlier release
    images: int
    trusted: int  # whose class a decision or the trusted table gave
    flagged: int  # of the others
    accuracy: float | None  # of all attributes at once; with several, that takes a test set
    basis: str | None  # as in `Comparison`


@dataclass(frozen=True)
class Record:
    format_version: int
    settings: dict[str, Any]
    classes: dict[str, list[str]]  # by attribute
    figures: dict[str, Figures]  # by attribute
    images: str  # the folder that paths start from; relative if it lies inside the run
    fingerprint: dict[str, str]  # digests of the input, to tell what has changed
    model: dict[str, Any]  # how to rebuild what the weights belong to
    versions: dict[str, str]
    all_right_at_once: float | None = None  # test accuracy over several attributes
    notes: list[str] = field(default_factory=list)
    test_images: str | None = None  # like `images`
    faults: dict[str, int] = field(default_factory=dict)  # training images: blank, blurry, tiny
    validation_images: str | None = None  # like `images`
    label_files: dict[str, str] = field(default_factory=dict)  # SHA-256 of each, placed as `images`
    audit: dict[str, Any] = field(default_factory=dict)  # the fields of audit.config.Config
    edition: int = 1  # of the defaults; see config/loading.py
    tags: dict[str, Any] | None = None  # the fields of a TagFormat, if each attribute is a tag
    input_files: dict[str, str] = field(default_factory=dict)  # as `label_files`, of every role
    fit_number: int = 1  # it counts the fits into this folder
    # For each attribute with class edits: the class of each label in the data; None if dropped.
    class_names: dict[str, dict[str, str | None]] = field(default_factory=dict)
    history: list[Fit] = field(default_factory=list)  # the last is the present fit
    provisional: bool = False  # from the first pass of a fit that has not ended

    def require_final(self, run: Path) -> None:
        """Provisional verdicts are for review. Nothing is to be exported or predicted from them."""
        if self.provisional:
            raise LabelsiftError(
                f"The run in {run} is unfinished, and its verdicts are provisional. Wait for the "
                "fit to end; if it was stopped, run the same fit command again."
            )

    def names_by_label(self, attribute: str) -> dict[str, str | None]:
        return self.class_names.get(attribute) or {name: name for name in self.classes[attribute]}

    @property
    def tag_format(self) -> TagFormat | None:
        return None if self.tags is None else TypeAdapter(TagFormat).validate_python(self.tags)

    @property
    def target(self) -> Target:
        return target_of(self.classes, self.tag_format)

    @property
    def headlines(self) -> list[Headline]:
        return self.target.headlines(self.figures)

    def to_bytes(self) -> bytes:
        return json.dumps(asdict(self), indent=2).encode() + b"\n"

    @classmethod
    def read(cls, file: Path) -> "Record":
        try:
            stored = json.loads(file.read_bytes())
            refuse_newer(stored["format_version"], file.parent)
            return TypeAdapter(cls).validate_python(stored)
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise DamagedRecord(
                f"{file} is damaged or was not written by labelsift. Use another folder; or, if "
                "this is a run, restore the file or fit again with --overwrite."
            ) from error


def refuse_newer(version: int, run: Path) -> None:
    if version > FORMAT_VERSION:
        raise LabelsiftError(
            f"{run} is a run of format version {version}, and this labelsift reads versions up "
            f"to {FORMAT_VERSION}. Upgrade labelsift."
        )

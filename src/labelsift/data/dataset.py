"""Images with their labels, whatever layout they came from."""

from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path

from labelsift.data.store import ImageStore
from labelsift.data.wording import some


@dataclass(frozen=True)
class Dataset:
    store: ImageStore
    paths: list[str]  # sorted
    labels: dict[str, list[str | None]]  # by attribute, one for each path; None is unlabelled
    groups: list[str | None] | None = None
    skipped: list[tuple[str, str]] = field(default_factory=list)  # (path, reason)
    notes: list[str] = field(default_factory=list)
    label_files: list[Path] = field(default_factory=list)  # the tables that gave the labels

    def __len__(self) -> int:
        return len(self.paths)

    def without(self, unreadable: dict[str, str]) -> "Dataset":
        """Move these paths, each with its reason, to `skipped`."""
        keep = [path not in unreadable for path in self.paths]
        labels = {name: list(compress(texts, keep)) for name, texts in self.labels.items()}
        notes = list(self.notes)
        for name, texts in self.labels.items():
            if emptied := sorted(filter(None, set(texts) - set(labels[name]))):
                notes.append(f"Classes of '{name}' dropped, with no usable image: {some(emptied)}.")
        dropped = [(path, unreadable[path]) for path in self.paths if path in unreadable]
        return Dataset(
            store=self.store,
            paths=list(compress(self.paths, keep)),
            labels=labels,
            groups=None if self.groups is None else list(compress(self.groups, keep)),
            skipped=sorted(self.skipped + dropped),
            notes=notes,
            label_files=self.label_files,
        )

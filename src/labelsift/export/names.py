"""Names for exported files and folders."""

from collections import Counter
from collections.abc import Collection
from pathlib import PurePosixPath

from pathvalidate import sanitize_filename
from pathvalidate.handler import ReservedNameHandler

from labelsift.data import kinds
from labelsift.data.classes import folded

LONGEST_NAME = 200  # bytes; file systems allow 255
LONGEST_SUFFIX = 10


class SafeNames:
    """Names in one folder that are valid and distinct on every common file system."""

    def __init__(self, taken: Collection[str] = ()) -> None:
        self._uses = Counter(map(folded, taken))

    def take_file(self, path: str) -> str:
        return self.take(PurePosixPath(path).stem, PurePosixPath(path).suffix)

    def take(self, stem: str, suffix: str = "") -> str:
        stem = _valid(f"_{stem[1:]}" if stem.startswith(".") else stem, LONGEST_NAME)
        stem = f"_{stem}" if kinds.is_clutter(stem) else stem  # or the next fit would pass it over
        suffix = suffix and f".{_valid(suffix[1:], LONGEST_SUFFIX)}"
        name = wanted = stem + suffix
        while self._uses[folded(name)]:
            self._uses[folded(wanted)] += 1
            name = f"{stem}-{self._uses[folded(wanted)]}{suffix}"
        self._uses[folded(name)] = 1
        return name


def class_folders(classes: Collection[str], taken: Collection[str]) -> dict[str, str]:
    """Return a folder name for each class. Classes whose names need no change choose first."""
    splits = [name for name in classes if kinds.split_named(name)]
    wanted = {name: f"{name}_" for name in splits if len(splits) > 1}  # else read back as splits
    names = SafeNames(taken)
    in_turn = sorted(classes, key=lambda name: (SafeNames().take(name) != name, name))
    return {name: names.take(wanted.get(name, name)) for name in in_turn}


def _valid(name: str, most_bytes: int) -> str:
    valid = sanitize_filename(
        name,
        replacement_text="_",
        platform="universal",
        max_len=most_bytes,
        fs_encoding="utf-8",
        reserved_name_handler=ReservedNameHandler.add_leading_underscore,
    )
    return str(valid) or "_"

"""Class names as words, and the table that describes classes in other words."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd

from labelsift.data.classes import folded
from labelsift.data.matching import ImageIndex
from labelsift.data.tables.columns import lookup
from labelsift.data.tables.formats import open_table
from labelsift.data.tables.labels import merge_repeats
from labelsift.data.tables.names import LABELS, plain
from labelsift.data.wording import some
from labelsift.errors import LabelsiftError

_NUMBERING = re.compile(r"^(n?[0-9]+)[._-]+(?=[^\W\d_]{3})")  # 001.Albatross, n02085620-Chihuahua
_LETTER = r"[^\W\d_]"
# Such words tell an image-text model nothing about what a class looks like.
_EMPTY_WORDS = re.compile(
    r"class|label|category|type|group|grade|level|stage|cluster|person|subject|yes|not?|true|false"
    r"|pos(itive)?|neg(ative)?|good|bad|other|unknown|none|[ivxl]+|[a-z]{1,2}|[^aeiouy\x80-\U0010ffff]+"
)


def as_words(name: str) -> str:
    """Read a folder's spelling: `Corn_(maize)___Common_rust_` is "corn (maize), common rust".

    Numbers and signs stay, as in "DC-3" and "C++".
    """
    text = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name).strip("_")
    text = re.sub(rf"_|(?<={_LETTER})[+-](?={_LETTER})", " ", re.sub("__+", ", ", text))
    return folded(text) or name


def without_numbering(classes: Sequence[str]) -> list[str]:
    """Drop the numbers that only count the classes: all have one, and are distinct without it."""
    numbers = [_NUMBERING.match(name) for name in classes]
    rest = [_NUMBERING.sub("", name) for name in classes]
    counting = all(numbers) and len({number[1] for number in numbers if number}) == len(classes)
    # In 30_zone and 50_zone, the numbers are all that tells the classes apart.
    return rest if counting and len(set(rest)) > len(rest) / 2 else list(classes)


def are_words(classes: Sequence[str]) -> bool:
    """Return whether most names say what the class shows, unlike "07", "n0123" or "class_a"."""
    texts = [as_words(name) for name in without_numbering(classes)]
    # Letters that touch a digit are part of a code.
    words = (re.findall(rf"\b{_LETTER}+\b", text) for text in texts)
    named = sum(any(not _EMPTY_WORDS.fullmatch(word) for word in of_name) for of_name in words)
    return 2 * named >= len(classes)


def class_phrases(classes: Sequence[str], descriptions: dict[str, str]) -> list[str]:
    """Return the sentence that stands for each class in the image-text model."""
    texts = [
        descriptions.get(name, "").rstrip(".") or as_words(spelling)
        for name, spelling in zip(classes, without_numbering(classes), strict=True)
    ]
    return [f"{text}." if "photo of" in text.lower() else f"a photo of {text}." for text in texts]


def read_descriptions(source: Path | pd.DataFrame, classes: Collection[str]) -> dict[str, str]:
    """Return the phrase of each class that the table describes."""
    table = open_table(source, ImageIndex([], Path()), ["label", "description"])
    described = lookup(table, "description")
    labelled = [column for column, title in enumerate(table.header) if plain(title) in LABELS]
    if described is None or len(labelled) != 1:
        raise LabelsiftError(
            f"{table.name} has the columns {some(table.header, 20)}. A table for --describe needs "
            "one named 'label' and one named 'description'."
        )
    listed = sorted(classes)
    spelt = dict(zip(map(as_words, without_numbering(listed)), listed, strict=True))
    spelt |= {key: name for name in listed for key in (as_words(name), folded(name))}
    spelt |= {name: name for name in listed}
    rows = [row for row in zip(*map(table.texts, (labelled[0], described)), strict=True) if row[0]]
    names = [
        spelt.get(label) or spelt.get(folded(label)) or spelt.get(as_words(label), "")
        for label, _ in rows
    ]
    if unknown := [label for (label, _), name in zip(rows, names, strict=True) if not name]:
        raise LabelsiftError(
            f"{table.name} describes {some(unknown)}, and the data have no such class. "
            f"Correct the spelling or remove the row; the classes are {some(sorted(classes), 20)}."
        )
    phrases, conflicts = merge_repeats(names, [phrase for _, phrase in rows])
    if conflicts:
        raise LabelsiftError(
            f"{table.name} describes {some(sorted(conflicts))} twice. Keep one row for each class."
        )
    return phrases

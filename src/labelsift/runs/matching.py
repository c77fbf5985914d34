"""Finding the file and the class that each stored decision is about, in today's data set.

`files` is always a table of one attribute and one split, with a path, a digest and a label, and
the number of votes where there are any.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from labelsift.audit.records import NO_LABEL
from labelsift.runs.class_edits import class_edits_in, edited_name
from labelsift.runs.decisions import CLASS_EDIT, Decision


class Decided(NamedTuple):
    """What review has decided for each file."""

    classes: np.ndarray  # the number of the class; the number of classes if out of set; or NO_LABEL
    order: np.ndarray  # the decision's place in the log, so higher is later; or -1
    superseded: np.ndarray  # the user has since given the file another label, which counts instead

    def over(self, table_class: np.ndarray) -> np.ndarray:
        """Return each file's trusted class: a decision overrules the trusted table."""
        return np.where(self.classes == NO_LABEL, table_class, self.classes)


def in_current_names(
    log: Sequence[Decision], attribute: str, classes: list[str], training_files: pd.DataFrame
) -> list[Decision]:
    """Return the log, with the attribute's class names as they are today.

    A name follows later class edits, and the user's own renaming of a folder or a label. That shows
    in the decision's example files: none has the name any longer, and most have one other.
    """
    concerned = [entry for entry in log if entry.attribute == attribute]
    lists = {text for entry in concerned for text in (entry.label_examples, entry.class_examples)}
    examples = training_files[training_files["digest"].isin(" ".join(lists).split())]
    labels_by_digest = defaultdict(set)
    for digest, label in zip(examples["digest"], examples["label"], strict=True):
        labels_by_digest[digest].add(label)

    @cache
    def followed(name: str, example_list: str) -> str:
        digests = example_list.split()
        votes = Counter(label for digest in digests for label in labels_by_digest[digest])
        if votes and name not in votes:
            label, count = min(votes.items(), key=lambda vote: (-vote[1], vote[0]))
            if 2 * count > len(digests) and label in classes:
                return label
        return name

    later_edits: list[Decision] = []
    renamed = []
    for entry in reversed(log):
        if entry.split == CLASS_EDIT:
            later_edits = class_edits_in([entry]) + later_edits
        elif entry.attribute == attribute:
            label = edited_name(later_edits, attribute, entry.label)
            true_class = edited_name(later_edits, attribute, entry.true_class)
            entry = entry._replace(
                label=entry.label if label is None else followed(label, entry.label_examples),
                true_class=true_class and followed(true_class, entry.class_examples),
            )
        renamed.append(entry)
    return renamed[::-1]


def decided(
    log: Sequence[Decision], attribute: str, classes: list[str], files: pd.DataFrame, split: str
) -> Decided:
    """Return what holds for each of `files`. `log` comes from `in_current_names`."""
    number = {name: place for place, name in enumerate([*classes, None])}
    result = Decided(*(np.full(len(files), value) for value in (NO_LABEL, -1, False)))
    labels = files["label"].to_numpy(object)
    # A majority may change with further votes, which is no later act of the user's.
    voted = (files["votes"] > 1).to_numpy() if "votes" in files else np.zeros(len(files), bool)
    undone_edits = [entry for entry in log if entry.split == CLASS_EDIT and entry.cleared]

    def relabelled_by_user(decision: Decision, label: str) -> bool:
        had_a_class = decision.label in number or (decision.split and not decision.label)
        explained = (label, edited_name(undone_edits, attribute, label) or "")
        return bool(had_a_class) and label in number and decision.label not in explained

    for place, rows in matches(log, attribute, files, split):
        decision = log[place]
        for row in rows:
            chosen = NO_LABEL if decision.cleared else number.get(decision.true_class, NO_LABEL)
            label = labels[row]
            superseded, by_one_person = False, len(rows) == 1 and not voted[row]
            if not decision.cleared and by_one_person and relabelled_by_user(decision, label):
                chosen, superseded = number[label], chosen != number[label]
            elif chosen != NO_LABEL and decision.true_class == decision.label and by_one_person:
                chosen = number.get(label, chosen)  # it was kept, in a merge that is now undone
            result.classes[row], result.superseded[row] = chosen, superseded
            result.order[row] = -1 if chosen == NO_LABEL else place
    return result


def matches(
    log: Sequence[Decision], attribute: str, files: pd.DataFrame, split: str
) -> Iterator[tuple[int, list[int]]]:
    """Yield the place in `log` of each decision on this split, and the rows that it is about."""
    decisions = [
        (place, decision, decision.digests)
        for place, decision in enumerate(log)
        if decision.attribute == attribute and (decision.split or "train") == split
    ]
    with_a_decision = {
        (digest, decision.path)
        for _, decision, digests in decisions
        for digest in digests
        if decision.split
    }
    wanted = {digest for _, _, digests in decisions for digest in digests}
    concerned = np.flatnonzero(files["digest"].isin(wanted))
    columns = (files[name].iloc[concerned].tolist() for name in ("digest", "path", "label"))
    equal_files, row_of = defaultdict(list), {}
    for row, digest, path, label in zip(concerned, *columns, strict=True):
        equal_files[digest].append((row, (digest, path), label))
        row_of[digest, path] = row
    for place, decision, digests in decisions:
        in_place = [row_of[key] for digest in digests if (key := (digest, decision.path)) in row_of]
        if decision.split and in_place:
            yield place, in_place
            continue
        candidates = [file for digest in digests for file in equal_files[digest]]
        if decision.split:  # the file was moved or renamed; among equal files, its label finds it
            candidates = [
                (row, key, label)
                for row, key, label in candidates
                if key not in with_a_decision and (label == decision.label or len(candidates) == 1)
            ]
        yield place, [row for row, _, _ in candidates]

"""Which folders are the training, validation and test splits."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable

from labelsift.data import kinds
from labelsift.data.classes import folded
from labelsift.data.rows import Rows
from labelsift.data.wording import some
from labelsift.errors import LabelsiftError

SplitFolders = dict[str, kinds.Split]  # by the prefix of their images' paths, such as "a/train/"
_Tree = defaultdict[str, set[str]]  # for the prefix of each folder, the names of those in it


def split_folder_of(path: str, folders: SplitFolders) -> str:
    """Return the prefix of the innermost split folder that holds `path`, or ''."""
    end = len(path) if folders else 0
    while (end := path.rfind("/", 0, end)) > 0:
        if path[: end + 1] in folders:
            return path[: end + 1]
    return ""


def splits_among_classes(images: list[str], level_is_given: bool) -> SplitFolders:
    """Return the split folders, at any depth, of images whose folders may also be their classes.

    If the user has given the level of the classes, a lone row of flat folders is that level.
    """
    tree = _tree(images)
    folders = _named_as_splits(tree)
    with_subfolders = {_parent(prefix) for prefix in folders if tree[prefix]}
    if level_is_given and not with_subfolders and len(set(map(_parent, folders))) == 1:
        return {}

    def holds_classes(parent: str) -> bool:  # such as `train` and `test` among `bus`, `car`, `van`
        named = sum(map(bool, map(kinds.split_named, tree[parent])))
        return named == 1 < len(tree[parent]) or named < len(tree[parent]) / 2

    of_classes = set(filter(holds_classes, set(map(_parent, folders)) - with_subfolders))
    folders = {p: split for p, split in folders.items() if _parent(p) not in of_classes}
    parents = set(map(_parent, folders)) - {""}
    beside = sum(path[: path.rfind("/") + 1] in parents for path in images) if parents else 0
    if beside > len(images) / 2:  # `cat/test` is a subfolder of a class that has its images itself
        return {}
    splits = set(folders.values())
    is_one_per_site = len(set(map(_parent, folders))) == len(folders) > 1
    return folders if "train" in splits and (len(splits) > 1 or is_one_per_site) else {}


def splits_beside_table(images: list[str], rows: Rows) -> SplitFolders:
    """Return the split folders of images that have their labels from a table.

    A folder is no split if the table gives its name as a label. Without a training folder, only a
    plain name counts: `test` or `val_set`, but not `blood_test`.
    """
    folders = _named_as_splits(_tree(images))
    labels = {folded(text) for texts in rows.labels.values() for text in set(texts)}
    classes = {prefix for prefix in folders if folded(_name(prefix)) in labels}
    if classes:  # the split `train` may hold the class `train`, but then it holds others too
        inside = defaultdict(list)
        for path, text in zip(rows.paths, next(iter(rows.labels.values())), strict=True):
            inside[split_folder_of(path, folders)].append(folded(text))
        classes = {p for p in classes if 2 * inside[p].count(folded(_name(p))) > len(inside[p])}
    folders = {prefix: split for prefix, split in folders.items() if prefix not in classes}
    if "train" in folders.values():
        return folders
    return {p: split for p, split in folders.items() if kinds.is_plain_split(_name(p))}


def refuse_alternatives(folders: SplitFolders) -> None:
    """Refuse `train1` beside `train2`, which may be folds of the same images."""
    side_by_side = defaultdict(list)
    for prefix in sorted(prefix for prefix in folders if folders[prefix] == "train"):
        side_by_side[_parent(prefix)].append(prefix)
    for prefixes in side_by_side.values():
        if len(prefixes) > 1:
            raise LabelsiftError(
                f"The training split could be any of {some(prefixes)}. "
                "Give the training folder itself, and the test folder with --test."
            )


def _tree(images: Iterable[str]) -> _Tree:
    tree: _Tree = defaultdict(set)
    for folder in {path.rpartition("/")[0] for path in images} - {""}:
        prefix = ""
        for name in folder.split("/"):
            tree[prefix].add(name)
            prefix += f"{name}/"
    return tree


def _named_as_splits(tree: _Tree) -> SplitFolders:
    """Return the outermost folders with the name of a split, but for those that wrap splits."""
    folders: SplitFolders = {}
    pending = [""]
    while pending:
        parent = pending.pop()
        splits = {name: kinds.split_named(name) for name in sorted(tree[parent])}
        is_alone = sum(map(bool, splits.values())) == 1
        for name, split in splits.items():
            prefix = f"{parent}{name}/"
            inner = set(map(kinds.split_named, tree[prefix])) - {None} if split else set()
            if split is None or (is_alone and "train" in inner and len(inner) > 1):
                pending.append(prefix)
            else:
                folders[prefix] = split
    return folders


def _parent(prefix: str) -> str:
    return prefix[: prefix.rfind("/", 0, -1) + 1]


def _name(prefix: str) -> str:
    return posixpath.basename(prefix[:-1])

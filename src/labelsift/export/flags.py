"""The flags that nobody has decided yet, for review in another tool."""

from pathlib import Path

import pandas as pd

from labelsift.audit.records import VERDICTS
from labelsift.data.tables import fiftyone, label_studio
from labelsift.data.wording import count
from labelsift.errors import LabelsiftError
from labelsift.export.cleaning import Cleaned, Cleaning, clean
from labelsift.export.datasets import SafeNames, export_folder, place_image
from labelsift.files import write_atomically
from labelsift.progress import say, showing
from labelsift.runs.folder import RunFolder
from labelsift.runs.outputs import refuse_to_replace
from labelsift.runs.results import Results


def write_flags(
    run: RunFolder,
    results: Results,
    options: Cleaning,
    tool: str,
    out: Path,
    link: bool,
    overwrite: bool,
) -> None:
    with showing(False):  # what it says is about cleaned labels, which are not written
        splits = clean(run, results, options, needs_images=True)
    flags = pd.concat([_open_flags(own, results, options) for own in splits], ignore_index=True)
    classes = {name: results.record.classes[name] for name in splits[0].labels.columns}
    by_split, names = {cleaned.split: cleaned for cleaned in splits}, SafeNames()
    images = flags.drop_duplicates("name")[["name", "split", "path"]].to_numpy()
    if tool == "label-studio" and out.suffix.lower() == ".json":
        root = _write_tasks_beside(run, flags, by_split, classes, out, overwrite)
    else:
        files = {name: f"data/{names.take_file(path)}" for name, _, path in images}
        flags["file"], root = flags["name"].map(files), out.resolve()
        with export_folder(run, splits, out) as folder:
            (folder / "data").mkdir()
            for name, split, path in images:
                place_image(by_split[split], path, folder / files[name], link)
            writer = label_studio if tool == "label-studio" else fiftyone
            for name, content in writer.files(flags, classes).items():
                (folder / name).write_bytes(content)
    say(f"Wrote {count(len(flags), 'flag')} on {count(len(images), 'image')} to {out}.")
    if tool == "label-studio":
        say(f"Let Label Studio serve local files, with {root} as the document root.")


def _open_flags(cleaned: Cleaned, results: Results, options: Cleaning) -> pd.DataFrame:
    samples = cleaned.samples.reset_index()
    own = samples[samples["verdict"].isin(VERDICTS[1:]) & ~samples["decided"] & ~samples["trusted"]]
    mislabeled = own["verdict"] == "mislabeled"
    apart = cleaned.split == "test" and results.record.test_images != results.record.images
    flags = own.assign(
        split=cleaned.split,
        name="test/" * apart + own["path"],  # what `review --import` finds it by
        suggestion=own["suggested_label"].where(mislabeled, "out_of_set"),
        probability=own["p_mislabeled"].where(mislabeled, own["p_out_of_set"]),
    )
    return flags[flags["probability"] >= options.min_confidence]


def _write_tasks_beside(
    run: RunFolder,
    flags: pd.DataFrame,
    by_split: dict[str, Cleaned],
    classes: dict[str, list[str]],
    out: Path,
    overwrite: bool,
) -> Path:
    """Write tasks that point at the images where they are. Return the folder they start from."""
    stores = {split: own.store for split, own in by_split.items() if own.store}
    files = [stores[s].file(path) for s, path in zip(flags["split"], flags["path"], strict=True)]
    root = stores["train"].root.parent
    if not all(file and file.is_relative_to(root) for file in files):
        raise LabelsiftError(
            f"Not all images are files under {root}. Give --out a folder, which gets copies."
        )
    relative = [file.relative_to(root).as_posix() for file in filter(None, files)]
    contents = label_studio.files(flags.assign(file=relative), classes)
    targets = {out.with_suffix(Path(name).suffix): content for name, content in contents.items()}
    for target in targets:
        refuse_to_replace(run, target, overwrite)
    for target, content in targets.items():
        write_atomically(target, content)
    return root

"""What a decision keeps so that it still holds after the user has changed the data set.

A digest of the pixels recognises a file that was saved again. Typical files of each class that the
decision names recognise that class under a new name; `runs.matching` uses them.
"""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pandas as pd

from labelsift.data.decode import decode
from labelsift.data.store import ImageStore, UnreadableImage
from labelsift.errors import LabelsiftError
from labelsift.models.embedding import digest_of
from labelsift.runs.decisions import CLASS_EDIT, Decision
from labelsift.runs.folder import RunFolder
from labelsift.runs.splits import all_samples

EXAMPLES_PER_CLASS = 7
DECODING_THREADS = 4


def anchored(
    decisions: Sequence[Decision], samples: pd.DataFrame, stores: dict[str, ImageStore]
) -> list[Decision]:
    """Fill in the anchors that `decisions` lack. `samples` are those of all the run's splits."""
    names = {name for decision in decisions for name in (decision.label, decision.true_class)}
    training = samples[(samples["split"] == "train") & samples["label"].isin(names - {"", None})]
    examples = _examples(training[training["cluster"] >= 0])  # "yes" and "no" have no typical files
    digests = {digest for decision in decisions for digest in decision.digests}
    files = samples[samples["digest"].isin(digests)][["split", "digest", "path"]].to_numpy()
    paths = {(split, digest): path for split, digest, path in files}
    known = {(split, path) for split, _, path in files}

    def of_file(decision: Decision) -> Decision:
        """Return only what the decision says of its file, which all tags of an image share."""
        return decision._replace(
            attribute="", true_class=None, label="", label_examples="", class_examples=""
        )

    def anchor_file(decision: Decision) -> Decision:
        split, path = decision.split or "train", decision.path
        if (split, path) not in known:  # the file had been moved by the time of the last fit
            path = next((paths[split, d] for d in decision.digests if (split, d) in paths), path)
        return with_current_file(decision, stores[split], path) if split in stores else decision

    def anchor(decision: Decision) -> Decision:
        if decision.split == CLASS_EDIT:
            return decision
        file = anchored_files[of_file(decision)]
        of_label, of_class = (
            examples.get((decision.attribute, name), "")
            for name in (decision.label, decision.true_class)
        )
        return decision._replace(
            pixels=file.pixels,
            resaved_as=file.resaved_as,
            label_examples=decision.label_examples or of_label,
            class_examples=decision.class_examples or of_class,
        )

    distinct = set(map(of_file, decisions))
    with ThreadPoolExecutor(DECODING_THREADS) as pool:
        anchored_files = dict(zip(distinct, pool.map(anchor_file, distinct), strict=True))
    return list(map(anchor, decisions))


def with_current_file(decision: Decision, store: ImageStore, path: str) -> Decision:
    """Note the pixels of the decided file; or its new digest, if it was saved again unchanged."""
    with suppress(UnreadableImage):
        content = store.read(path)
        digest = digest_of(content)
        if digest == decision.digest:
            return decision._replace(pixels=decision.pixels or _pixel_digest(content))
        is_new = digest not in decision.digests
        if is_new and decision.pixels and decision.pixels == _pixel_digest(content):
            return decision._replace(resaved_as=f"{decision.resaved_as} {digest}".strip())
    return decision


def refresh_anchors(run: RunFolder) -> None:
    """Bring all anchors up to date, before a new fit replaces the results that they come from."""
    if not (run.is_finished and run.decisions().last_step()):
        return
    try:
        results = run.results()
    except LabelsiftError:  # a damaged run is about to be replaced
        return
    stores: dict[str, ImageStore] = {}
    with suppress(LabelsiftError):  # the images have moved
        stores = run.stores(results)
    labels = results.samples.set_index(["attribute", "path", "digest"])["label"].to_dict()

    def with_label(decision: Decision) -> Decision:
        if decision.split or decision.label:
            return decision
        key = decision.attribute, decision.path, decision.digest
        return decision._replace(label=labels.get(key, ""))

    run.decisions().amend(
        lambda log: anchored([*map(with_label, log)], all_samples(results), stores)
    )


def _examples(samples: pd.DataFrame) -> dict[tuple[str, str | None], str]:
    """Take the files that the user is least likely to move or delete: the most typical ones."""
    ranked = samples.sort_values("typicality", ascending=False, kind="stable")
    best = ranked.groupby(["attribute", "label"]).head(EXAMPLES_PER_CLASS)
    return best.groupby(["attribute", "label"])["digest"].agg(" ".join).to_dict()  # type: ignore[return-value]


def _pixel_digest(content: bytes) -> str:
    image = decode(content)
    return hashlib.sha256(repr(image.size).encode() + image.tobytes()).hexdigest()[:32]

"""Embedding a large set in two passes: a small view of every image, then the doubtful ones in full.

Both views end in one table of features, so one audit of the whole set judges all the images.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from labelsift import methods
from labelsift.audit import audit
from labelsift.audit.config import DEFAULTS
from labelsift.audit.records import CLEAN, NO_LABEL, Labels
from labelsift.audit.sphere import blocks, sample
from labelsift.audit.views import Alignment, doubtful_labels
from labelsift.config import Settings
from labelsift.data import Dataset
from labelsift.engine.distributed import on_first
from labelsift.engine.embedder import Embedder
from labelsift.inference.small_view import AT_FULL_SIZE, SmallView, still_readable
from labelsift.models.backbones import BackboneSpec
from labelsift.models.cache import Cache
from labelsift.models.dinov2 import small_view_size
from labelsift.models.embedding import Embedded
from labelsift.pipeline.inputs import Splits
from labelsift.pipeline.remembering import remembered
from labelsift.progress import say, showing
from labelsift.runs.record import Record

TRIAL_IMAGES, TRIAL_PER_CLASS = 1000, 30  # a set needs twice TRIAL_IMAGES to gain from two passes
MOST_DOUBTFUL = 0.6  # with a larger share, two passes take as long as one
SAMPLED = 256  # images drawn at random to be seen in both views, and as many sure flags
# The shares of sure verdicts that the full size may overturn. Passes are the commoner.
MOST_FLAGS_OVERTURNED, MOST_PASSES_OVERTURNED = 0.05, 0.01
# One round is enough to choose images. Trusted labels have no say, so that a fit after a review
# chooses the same images, whose features are cached.
ONE_ROUND = replace(DEFAULTS, recursive=False)


@dataclass(frozen=True)
class TwoPasses:
    small: Embedder
    full: Embedder
    seed: int

    def second_pass(
        self, images: Dataset, first_pass: Embedded, labels: list[Labels], pictures: np.ndarray
    ) -> tuple[np.ndarray, SmallView | None]:
        """Return the features to audit, and the small view unless it has proved misleading."""
        small, by_digest = first_pass.features, np.argsort(first_pass.digests, kind="stable")
        doubtful, flags = _quick_audit(small, labels, self.seed, self.small.cache)
        sure_flags, sure_passes = ~doubtful & flags.any(1), ~doubtful & ~flags.any(1)

        def some_of(rows: np.ndarray, most: int = SAMPLED) -> np.ndarray:
            """Draw by content, so that a set that has grown draws nearly the same images."""
            chosen = np.zeros(len(images), bool)
            chosen[by_digest[rows[by_digest]][:most]] = True
            return chosen

        def with_copies(rows: np.ndarray) -> np.ndarray:
            """Copies are seen alike, so that they keep getting the same verdict."""
            return np.isin(pictures, pictures[rows])

        drawn = some_of(np.ones(len(images), bool))
        checked = drawn | some_of(sure_flags)
        seen, full = with_copies(doubtful | checked), np.empty_like(small)
        full[seen] = self._at_full_size(images, seen)
        paired = drawn | some_of(seen, DEFAULTS.rows_to_fit)
        alignment = Alignment.of(small[paired], full[paired], drawn[paired])
        for rows in blocks(np.flatnonzero(~seen)):
            full[rows] = alignment(small[rows])

        later_flags = _quick_audit(full, labels, self.seed, self.small.cache)[1]
        overturned = (later_flags != flags).any(1)
        false_flags = _too_many(overturned[checked & sure_flags], MOST_FLAGS_OVERTURNED)
        if false_flags or _too_many(overturned[drawn & sure_passes], MOST_PASSES_OVERTURNED):
            say(
                f"Verdicts at {self.small.preprocessing.size} px disagreed with those at full "
                "size, so all images are embedded at full size."
            )
            if not seen.all():
                full[~seen] = self._at_full_size(images, ~seen)
            return full, None

        # Reset spot-checked rows to estimated features, so that a row's source says nothing about
        # its label. Otherwise the classifier would learn that source in place of the noise.
        only_checked = seen & ~with_copies(doubtful | drawn | overturned)
        full[only_checked] = alignment(small[only_checked])
        say(f"{seen.sum():,} of {len(images):,} images were embedded at full size.")
        return full, SmallView(self.small.preprocessing.size, alignment, float(doubtful.mean()))

    def _at_full_size(self, images: Dataset, rows: np.ndarray) -> np.ndarray:
        return still_readable(self.full.together(images, AT_FULL_SIZE, np.flatnonzero(rows)))


def _too_many(overturned: np.ndarray, share: float) -> bool:
    """One is allowed for chance, since a set may have only a few sure flags."""
    return bool(overturned.sum() > 1 + share * len(overturned))


def plan_two_passes(
    splits: Splits, settings: Settings, full: Embedder, device: torch.device, earlier: Record | None
) -> TwoPasses | None:
    """Return None unless the small view settles enough of the labels.

    A trial on a sample shows that, unless an `earlier` fit of these paths and labels has shown it.
    """
    images, labels = splits.train, [attribute.labels for attribute in splits.attributes]
    labelled = np.flatnonzero(np.all([part.given != NO_LABEL for part in labels], axis=0))
    if len(labelled) < TRIAL_IMAGES or len(images) < 2 * TRIAL_IMAGES:
        return None
    if not (spec := _eligible_backbone(splits, settings, full, device)):
        return None
    if not (size := small_view_size(spec)):
        return None
    small = Embedder.frozen(spec.at_size(size), device, full.backbone["precision"])
    if earlier:
        share = earlier.model.get("small_view", {}).get("doubtful_share")
    else:
        share = _trial(small, images, labels, labelled, settings.seed)
    return None if share is None else TwoPasses(small.followed_by(full, share), full, settings.seed)


def _trial(
    small: Embedder, images: Dataset, labels: list[Labels], labelled: np.ndarray, seed: int
) -> float | None:
    """Return the share of a sample that the small view leaves in doubt, unless it is too large."""
    wanted = max(TRIAL_IMAGES, TRIAL_PER_CLASS * max(part.n_classes for part in labels))
    rows, size = sample(labelled, min(wanted, len(images) // 2), seed), small.preprocessing.size
    trial = small.together(images, f"a sample at {size} px", rows)
    rows = rows[[images.paths[row] not in trial.unreadable for row in rows]]
    if not len(rows):
        return None
    labels = [part.subset(rows) for part in labels]
    share = float(_quick_audit(trial.features, labels, seed, small.cache)[0].mean())
    if share > MOST_DOUBTFUL:
        say(
            f"At {size} px, {share:.0%} of the verdicts on a sample are uncertain, so all images "
            "are embedded at full size."
        )
        return None
    return share


def _eligible_backbone(
    splits: Splits, settings: Settings, full: Embedder, device: torch.device
) -> BackboneSpec | None:
    """Return the frozen backbone, if fewer full-size images would save time and are allowed.

    On CUDA, decoding is the slower part, and a second pass would repeat it.
    """
    allowed = settings.image_size is None and not methods.trains_network(settings)
    if not allowed or "backbone" not in full.backbone:
        return None
    if device.type == "cuda" or not splits.target.model.saves_by_two_passes:
        return None
    return BackboneSpec.from_json(full.backbone["backbone"])


def _quick_audit(
    features: np.ndarray, labels: list[Labels], seed: int, cache: Cache | None
) -> Sequence[np.ndarray]:
    """Return which images are doubtful in any attribute, and each one's flags by attribute."""
    labels = [part.without_trusted() for part in labels]

    def audited() -> tuple[np.ndarray, np.ndarray]:
        with showing(False):
            results = [audit(features, part, seed=seed, config=ONE_ROUND) for part in labels]
        doubtful = np.any(list(map(doubtful_labels, results, labels)), axis=0)
        return doubtful, np.stack([result.verdicts.kinds != CLEAN for result in results], axis=1)

    names = "doubtful", "flags"
    return on_first(lambda: remembered(cache, names, audited, features, labels, seed))

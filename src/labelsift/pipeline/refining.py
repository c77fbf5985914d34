"""The refine stage of a fit: copies, the second pass, the class names, and the backbone."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch

from labelsift.audit.names import Names
from labelsift.config import Settings
from labelsift.data import Dataset
from labelsift.engine.embedder import Embedder
from labelsift.inference.classifier import Classifier
from labelsift.inference.small_view import SmallView, still_readable
from labelsift.models.backbones import BackboneSpec
from labelsift.models.embedding import Embedded
from labelsift.pipeline.attaching import Attached
from labelsift.pipeline.backbone_choice import compare_backbones
from labelsift.pipeline.class_names import NameEvidence, may_become_backbone, read_class_names
from labelsift.pipeline.embedding import FirstPass
from labelsift.pipeline.history import History
from labelsift.pipeline.inputs import Splits, datasets_of
from labelsift.pipeline.relating import Kinship, kinship_of, with_groups
from labelsift.progress import say
from labelsift.targets.figures import JunkSearch


@dataclass(frozen=True)
class Features:
    """The embedded data set. Row r of each array belongs to the r-th path of its split."""

    splits: Splits  # without unreadable images; the labels now know groups and review decisions
    history: History
    train: Embedded  # has no features where a network is to learn from scratch
    test: Embedded | None
    validation: Embedded | None
    kinship: Kinship
    names: NameEvidence | None
    names_model: BackboneSpec | None  # if it has read any names
    junk_searches: dict[str, JunkSearch]  # by question, where the names were read
    embedder: Embedder  # at full size
    # If set, the held-out splits have the features of this view until `with_second_pass`.
    small_view: SmallView | None

    @property
    def models(self) -> dict[str, Any]:
        """What is needed to embed new images in the same way."""
        names = {"names": self.names_model.to_json()} if self.names_model else {}
        small_view = {"small_view": self.small_view.describe()} if self.small_view else {}
        return self.embedder.backbone | names | small_view

    def with_second_pass(self, classifier: Classifier) -> "Features":
        """Look at full size at the held-out images that `classifier` is unsure of."""

        def completed(images: Dataset | None, small: Embedded | None) -> Embedded | None:
            if not (self.small_view and images and small):
                return small
            return self.small_view.second_pass(images, small, classifier, self.embedder)

        test = completed(self.splits.test, self.test)
        validation = completed(self.splits.validation, self.validation)
        return replace(self, test=test, validation=validation)


def refine(
    data: Attached,
    first_pass: FirstPass,
    names_model: BackboneSpec | None,
    settings: Settings,
    device: torch.device,
    before_another_pass: Callable[[Features], None] = lambda _: None,
) -> Features:
    """`before_another_pass` gets the features of the first pass, ahead of each long step."""
    splits, embedded, full = data.splits, dict(data.embedded), first_pass.full
    datasets = datasets_of(splits)
    parts = {split: (datasets[split], part) for split, part in embedded.items()}
    kinship = kinship_of(parts, first_pass.embedder, device)
    splits = with_groups(splits, embedded["train"].digests, kinship.train)
    for note in kinship.notes:
        splits.train.notes.append(note)
        say(note)

    so_far = Features(
        splits=splits,
        history=data.history,
        train=embedded["train"],
        test=embedded.get("test"),
        validation=embedded.get("validation"),
        kinship=kinship,
        names=[data.pred_probs] if data.pred_probs else None,
        names_model=None,
        junk_searches={},
        embedder=first_pass.embedder,
        small_view=None,
    )
    before_pass, small_view = partial(before_another_pass, so_far), None
    if passes := first_pass.two_passes:
        before_pass()
        labels = [attribute.labels for attribute in splits.attributes]
        features, small_view = passes.second_pass(
            splits.train, embedded["train"], labels, kinship.pictures["train"]
        )
        embedded["train"] = replace(embedded["train"], features=features)

    reading = read_class_names(
        splits, embedded["train"].features, names_model, settings, full, device, before_pass
    )
    if (second := reading.second_backbone) and may_become_backbone(settings):
        before_pass()
        of_second = second.together(splits.train, "images for a second backbone")
        questions = [
            (attribute.labels, names if isinstance(names, Names) else None)
            for attribute, names in zip(splits.as_classes, reading.evidence or (), strict=True)
        ]
        comparison = compare_backbones(
            embedded["train"].features,
            still_readable(of_second),
            questions,
            settings.seed,
            full.cache,
        )
        splits.train.notes.append(note := comparison.note(settings))
        say(note)
        if comparison.switches:
            full, small_view = second, None
            embedded["train"] = of_second

    if full is not first_pass.embedder and not small_view:
        for split in [split for split in embedded if split != "train"]:
            features = still_readable(full.together(datasets[split], f"{split} images"))
            embedded[split] = replace(embedded[split], features=features)
    return replace(
        so_far,
        train=embedded["train"],
        test=embedded.get("test"),
        validation=embedded.get("validation"),
        names=so_far.names or reading.evidence,
        names_model=names_model if reading.evidence else None,
        junk_searches=reading.searches,
        embedder=full,
        small_view=small_view,
    )

"""Reading the class names with an image-text model, which finds junk that suits its label."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass, field, fields, replace

import numpy as np
import torch

from labelsift.audit.config import DEFAULTS
from labelsift.audit.junk_search import Suspects
from labelsift.audit.names import Junk, Names
from labelsift.audit.records import Labels
from labelsift.config import Settings
from labelsift.config.modes import MODES
from labelsift.data import Dataset
from labelsift.data.descriptions import are_words, class_phrases
from labelsift.engine.distributed import on_each, on_first
from labelsift.engine.embedder import Embedder
from labelsift.errors import LabelsiftError
from labelsift.inference.small_view import still_readable
from labelsift.models import hub
from labelsift.models.backbones import BackboneSpec, resolve
from labelsift.models.image_text import TextTower, has_text_tower
from labelsift.pipeline.attributes import Attribute
from labelsift.pipeline.inputs import Splits
from labelsift.pipeline.remembering import remembered
from labelsift.progress import say, showing
from labelsift.targets.figures import JunkSearch

# What a web search returns besides photos of the thing itself.
JUNK = (
    *("a drawing", "a cartoon", "a painting", "a logo", "a map", "a page of text", "a diagram"),
    *("a screenshot", "a poster", "product packaging", "a cooked dish", "a drink", "a toy"),
    *("a person", "a book cover", "clothing", "a 3d render", "an illustration", "clip art"),
    *("an icon", "an advertisement", "a meme", "a collage", "a blank image", "a video game"),
    "a chart",
)
# What a photo seems to show when its subject is too small for the model to see.
SCENERY = (
    *("a landscape", "a building", "plants", "flowers", "the ground", "a wall", "a room"),
    *("a street", "the sky", "water", "a tree", "a close-up of a surface"),
)
NameEvidence = list[Names | Junk | None]  # by attribute: from all images, a sample, or none


def junk_phrases(settings: Settings) -> list[str]:
    return [*settings.exclude, *JUNK]


def check_settings(settings: Settings) -> None:
    """Refuse bad settings for the names before any image is embedded."""
    if not all(phrase.strip() for phrase in settings.exclude):
        raise LabelsiftError("--exclude is empty. Give a phrase, such as 'a cooked dish'.")
    if settings.names_model != Settings.names_model and settings.names is not False:
        TextTower(resolve(settings.names_model))


def may_become_backbone(settings: Settings) -> bool:
    """Return whether the user has left the image-text model free to replace the backbone."""
    is_open = settings.backbone is None and settings.image_size is None
    return is_open and settings.names is not False and not MODES[settings.mode].trains_backbone


def choose_model(
    splits: Splits, settings: Settings, backbone: Embedder, device: torch.device
) -> BackboneSpec | None:
    """Return the image-text model that is to be used, if any. Its weights are not loaded."""
    # On a GPU it is tried as the backbone even where the names are no words.
    is_tried = device.type == "cuda" and may_become_backbone(settings)
    if not any(is_tried or _wanted(a, settings) for a in splits.as_classes):
        return None
    if not (settings.names or _may_download(settings, backbone)):
        return None
    if shared := _shared_spec(settings, backbone):
        return shared
    with _optional_download(settings):
        spec = on_each(lambda: resolve(settings.names_model))[0]
        return spec.seeing(settings.resize, backbone.preprocessing.white_level)
    return None


@dataclass(frozen=True)
class Reading:
    evidence: NameEvidence | None = None
    searches: dict[str, JunkSearch] = field(default_factory=dict)  # by attribute
    # The model, if it is not the backbone and is worth comparing with it.
    second_backbone: Embedder | None = None


def read_class_names(
    splits: Splits,
    features: np.ndarray,
    model: BackboneSpec | None,
    settings: Settings,
    backbone: Embedder,
    device: torch.device,
    before_reading_all: Callable[[], None] = lambda: None,
) -> Reading:
    """Return each attribute's evidence from its class names, and what the `model` compared."""
    if model is None:
        return Reading()
    with _optional_download(settings):
        reader = _Reader(splits.train, features, model, settings, backbone, device)
        evidence = [
            reader.evidence(attribute, splits.descriptions, before_reading_all)
            if _wanted(attribute, settings)
            else None
            for attribute in splits.as_classes
        ]
        return Reading(evidence, reader.searches, reader.second_backbone)
    return Reading()


def _wanted(attribute: Attribute, settings: Settings) -> bool:
    return settings.names or (settings.names is None and are_words(attribute.classes))


@contextmanager
def _optional_download(settings: Settings) -> Iterator[None]:
    """Go on without the names if their model cannot be downloaded, unless they were asked for.

    Under torchrun, download only within `on_first` or `on_each`, so that all processes go on alike.
    """
    try:
        yield
    except hub.Unreachable as error:
        if settings.names:
            raise
        say(f"The class names are not used. {str(error).splitlines()[0]}")


def _may_download(settings: Settings, backbone: Embedder) -> bool:
    """Whoever chooses a backbone that needs no download gets no other download unasked."""
    if settings.names_model != Settings.names_model or _shared_spec(settings, backbone):
        return True
    local = settings.backbone == "pixels" or hub.is_folder(settings.first_backbone)
    return MODES[settings.mode].pretrained and not local and "given" not in backbone.backbone


def _shared_spec(settings: Settings, backbone: Embedder) -> BackboneSpec | None:
    """Return the backbone, if it can read the names too."""
    if "backbone" not in backbone.backbone:
        return None
    spec = BackboneSpec.from_json(backbone.backbone["backbone"])
    chosen = settings.names_model in (Settings.names_model, settings.backbone)
    return spec if chosen and has_text_tower(spec) else None


class _Reader:
    """Passes each image through the image-text model at most once, and only when asked to."""

    def __init__(
        self,
        images: Dataset,
        features: np.ndarray,
        spec: BackboneSpec,
        settings: Settings,
        backbone: Embedder,
        device: torch.device,
    ) -> None:
        self._images, self._features, self._settings = images, features, settings
        self._embedder: Embedder | None = None
        self._cache = backbone.cache
        self._worth_trying = device.type == "cuda"  # as the backbone; there it costs seconds
        if not _shared_spec(settings, backbone):
            if settings.names_model == Settings.names_model and not hub.is_cached(
                settings.names_model
            ):
                say(
                    f"Downloading {settings.names_model} (1.5 GB, once), which finds junk by the "
                    "class names. To do without it, stop and add --no-names."
                )
            self._embedder = Embedder.of_spec(spec, device, settings.precision)
        self._tower = TextTower(spec)
        phrases = [f"{phrase.rstrip('.')}." for phrase in (*junk_phrases(settings), *SCENERY)]
        self._text = on_first(lambda: self._tower.embed(phrases))
        self._vectors = np.zeros((len(images), self._text.vectors.shape[1]), np.float32)
        self._is_read = np.zeros(len(images), bool)
        self._is_compared = self._is_read.copy()  # with the names of the current attribute
        self.searches: dict[str, JunkSearch] = {}  # by attribute

    @property
    def second_backbone(self) -> Embedder | None:
        return self._embedder if self._worth_trying or self._is_read.all() else None

    def evidence(
        self,
        attribute: Attribute,
        descriptions: dict[str, str],
        before_reading_all: Callable[[], None],
    ) -> Names | Junk:
        self._is_compared[:] = False
        evidence = self._screened(attribute, descriptions)
        if isinstance(evidence, Names):
            if self._embedder:
                before_reading_all()
            evidence = replace(evidence, images=self._read(np.arange(len(self._features))))
        compared, phrases = int(self._is_compared.sum()), len(junk_phrases(self._settings))
        self.searches[attribute.name] = JunkSearch(compared, phrases)
        return evidence

    def _screened(self, attribute: Attribute, descriptions: dict[str, str]) -> Names | Junk:
        """Return the junk in a sample, or else the phrases to compare every image with."""
        settings, labels, features = self._settings, attribute.labels, self._features
        junk, scenery = np.split(self._text.vectors, [-len(SCENERY)])
        names = class_phrases(attribute.classes, descriptions)
        classes = on_first(lambda: self._tower.embed(names)).vectors
        phrases = Names(self._vectors[:0], classes, junk, len(settings.exclude), scenery)
        is_small = len(features) <= sum(DEFAULTS.junk.sample_sizes)
        # The sample also guards the verdicts: the full search finds some junk in any set.
        if not (settings.names or is_small or self._embedder is None):
            suspects = on_first(lambda: self._suspects(labels.without_trusted()))
            found = suspects.screen(labels, phrases, self._read, settings.seed, DEFAULTS.junk)
            if found.junk_share < DEFAULTS.junk.worth_reading:
                gain = found.accuracy_gain * may_become_backbone(settings)
                self._worth_trying |= gain >= DEFAULTS.junk.worth_trying
                return found.junk
            say(f"A sample of '{attribute.name}' holds junk, so every image is read.")
        return phrases

    def _suspects(self, labels: Labels) -> Suspects:
        inputs = self._features, labels, self._settings.seed
        with showing(False):
            parts = [part.name for part in fields(Suspects)]
            arrays = remembered(self._cache, parts, lambda: astuple(Suspects.of(*inputs)), *inputs)
        return Suspects(*arrays)

    def _read(self, rows: np.ndarray) -> np.ndarray:
        if len(new := np.unique(rows[~self._is_read[rows]])):
            features = self._features[new]
            if self._embedder:
                embedded = self._embedder.together(self._images, "images for the names", new)
                features = still_readable(embedded)
            self._vectors[new], self._is_read[new] = self._text.directions(features), True
        self._is_compared[rows] = True
        return self._vectors[rows]

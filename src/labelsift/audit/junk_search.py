"""The sample that decides whether every image passes through the image-text model.

It is stratified, so that the few images at the edge of a class are well represented. It estimates
the share of junk that the audit would pass, and what the model would add to the accuracy.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.special import expit

from labelsift.audit import unjudged
from labelsift.audit.config import DEFAULTS, DEVIATIONS, Config
from labelsift.audit.junk import DISTANCE, Cues, linear
from labelsift.audit.junk_config import JunkConfig
from labelsift.audit.names import NO_PHRASE, Junk, Names
from labelsift.audit.records import NO_LABEL, Labels
from labelsift.audit.rounds import Rounds
from labelsift.audit.sphere import sample

DISPUTED, REMOTE, TYPICAL = range(3)  # the strata

Read = Callable[[np.ndarray], np.ndarray]  # rows -> their images' vectors in the image-text model


@dataclass(frozen=True)
class Screening:
    junk: Junk  # the plainest junk among the images that were read
    junk_share: float
    share_error: float  # its standard error
    accuracy_gain: float  # less one standard error, since a few images decide it


@dataclass(frozen=True)
class Suspects:
    """What the backbone alone says of some labelled images, without the outsiders that it finds."""

    rows: np.ndarray
    strata: np.ndarray
    deviation: np.ndarray  # from the core of the class
    candidates: np.ndarray  # (rows, k) classes
    probabilities: np.ndarray  # (rows, k) out of fold

    @classmethod
    @torch.no_grad()
    def of(
        cls, features: np.ndarray, labels: Labels, seed: int, config: Config = DEFAULTS
    ) -> "Suspects":
        labelled = np.flatnonzero(labels.independent() & (labels.given != NO_LABEL))
        rows = sample(labelled, 2 * config.sample_size, seed)
        labels = labels.subset(rows)
        if not features.shape[1] or not len(rows):  # a network may have yet to learn its features
            strata, ones = np.full(len(rows), TYPICAL), np.ones((len(rows), 1))
            return cls(rows, strata, np.zeros(len(rows)), labels.given[:, None], ones)
        rounds = Rounds(features[rows], labels, unjudged.too_small(labels, config), seed, config)
        first, deviation = rounds.first(), rounds.cores.deviation.min(1)
        remote = deviation > np.quantile(deviation, 1 - config.junk.remote_share)
        strata = np.select([remote, first.predicted != labels.given], [REMOTE, DISPUTED], TYPICAL)
        parts = rows, strata, deviation, first.scores.classes, first.class_probabilities
        return cls(*(part[first.posterior()[:, -1] < 0.5] for part in parts))

    def draw(self, seed: int, config: JunkConfig) -> tuple[np.ndarray, np.ndarray]:
        """Return places among the `rows`, and the share of the set that each stands for."""
        sizes = np.bincount(self.strata, minlength=3)
        counts = np.minimum(sizes, config.sample_sizes)
        counts[TYPICAL] = min(sizes[TYPICAL], sum(config.sample_sizes) - counts[:TYPICAL].sum())
        places = np.concatenate(
            [sample(np.flatnonzero(self.strata == s), n, seed) for s, n in enumerate(counts)]
        )
        return places, (sizes / counts.clip(1))[self.strata[places]] / max(len(self.rows), 1)

    def cues(
        self, places: np.ndarray, names: Names, labels: Labels, config: JunkConfig
    ) -> Cues | None:
        """Return the cues of the images at `places`, whose vectors `names` holds.

        A sample has too few images of a class to measure distances, so the backbone's are taken.
        """
        labels = labels.subset(self.rows[places])
        typical = np.where(self.strata[places] == TYPICAL, labels.given, NO_LABEL)
        if cues := Cues.of(names, replace(labels, given=typical), config):
            cues.values[:, DISTANCE] = self.deviation[places].clip(*DEVIATIONS)
        return cues

    def screen(
        self, labels: Labels, phrases: Names, read: Read, seed: int, config: JunkConfig
    ) -> Screening:
        """Read a sample, and let a larger one decide if the junk that it shows may be chance.

        One typical image stands for about as much of the set as makes it worth reading.
        """
        found = self._screen_once(labels, phrases, read, seed, config)
        if not 0 <= found.junk_share - config.worth_reading < found.share_error:
            return found
        larger = replace(config, sample_sizes=config.second_sample_sizes)
        second = self._screen_once(labels, phrases, read, seed + 1, larger)
        # Plain junk stays flagged, whichever sample held it.
        rows = found.junk.probability > second.junk.probability
        second.junk.probability[rows] = found.junk.probability[rows]
        second.junk.phrase[rows] = found.junk.phrase[rows]
        return second

    def _screen_once(
        self, labels: Labels, phrases: Names, read: Read, seed: int, config: JunkConfig
    ) -> Screening:
        places, weights = self.draw(seed, config)
        rows, junk = self.rows[places], Junk.unknown(len(labels.given))
        names, given = replace(phrases, images=read(rows)), labels.given[rows]
        if not (cues := self.cues(places, names, labels, config)):
            return Screening(junk, 0.0, 0.0, 0.0)
        probability = expit(linear(cues.values, config.sample_weights))

        # So few images cannot confirm each other, so a flag needs a phrase that beats every name.
        by_name, by_phrase = names.images @ names.classes.T, names.images @ names.junk.T
        plain = (cues.phrase != NO_PHRASE) & (by_phrase.max(1) > by_name.max(1))
        pictures = np.arange(len(labels.given)) if labels.sources is None else labels.sources
        for place in np.flatnonzero(plain & (probability > config.plain_junk)):
            copies = pictures == pictures[rows[place]]
            junk.probability[copies], junk.phrase[copies] = probability[place], cues.phrase[place]

        candidates, alone = self.candidates[places], np.log(self.probabilities[places] + 1e-9)
        is_label = candidates == given[:, None]
        with_names, without = (
            is_label[np.arange(len(rows)), logits.argmax(1)] * weights
            for logits in (alone + config.name_weight * names.logits(candidates), alone)
        )
        gains = with_names - without
        gain = float(gains.sum() - np.linalg.norm(gains))
        undisputed = np.flatnonzero(self.strata[places] != DISPUTED)
        usefulness = names.usefulness(undisputed, given[undisputed])
        shares = weights[probability > config.likely_junk]
        share, error = float(shares.sum()), float(np.linalg.norm(shares))
        return Screening(replace(junk, usefulness=usefulness), share, error, gain)

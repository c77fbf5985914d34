"""The cues of an image-text model: how well an image fits each class name, and phrases for junk."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import expit, logit
from scipy.stats import gumbel_r, norm

from labelsift.audit.config import Config
from labelsift.audit.sphere import blocks, sample, split_by

USUAL = 0.25  # the quantile that counts as usual in a class, which holds if most of it is junk
NO_PHRASE = -1


@dataclass(frozen=True)
class Names:
    """Vectors whose products are the image-text model's logits."""

    images: np.ndarray  # (n, d)
    classes: np.ndarray  # (classes, d)
    junk: np.ndarray  # (phrases, d)
    excluded: int = 0  # how many of the first phrases are the user's own
    # (phrases, d): surroundings, such as "the ground", in which a small subject may be lost
    scenery: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.float32))

    @classmethod
    def of_logits(cls, logits: np.ndarray) -> "Names":
        """Return any other source of logits as such a cue, with no phrases for junk."""
        count = logits.shape[1]
        return cls(logits, np.eye(count, dtype=np.float32), np.zeros((0, count), np.float32))

    def subset(self, rows: np.ndarray) -> "Names":
        return self if len(rows) == len(self.images) else replace(self, images=self.images[rows])

    def logits(self, classes: np.ndarray) -> np.ndarray:
        """Return z for each row's candidate `classes`. The unlisted class is the mean of all."""
        vectors = np.r_[self.classes, self.classes.mean(0, keepdims=True)]
        logits = np.empty(classes.shape, np.float32)
        for rows in blocks(np.arange(len(classes))):
            logits[rows] = np.take_along_axis(self.images[rows] @ vectors.T, classes[rows], 1)
        return logits

    def usefulness(self, rows: np.ndarray, classes: np.ndarray) -> float:
        """Return ω: 1 if the names alone sort `rows` into their `classes`, 0 if as a guess does."""
        if not len(rows):
            return 0.0
        named = np.concatenate([(self.images[b] @ self.classes.T).argmax(1) for b in blocks(rows)])
        sizes, hits = np.bincount(classes), np.bincount(classes, named == classes)
        recall, guess = (hits[sizes > 0] / sizes[sizes > 0]).mean(), 1 / len(self.classes)
        return max(0.0, float(recall - guess) / (1 - guess))

    def not_scenery(self, config: Config) -> np.ndarray:
        """Return the probability that no scenery describes an image clearly better than junk.

        An ant on a wide lawn fits its class name no better than junk does, but it is no junk.
        """
        if not len(self.scenery):
            return np.ones(len(self.images), np.float32)
        parts = [self.images[rows] for rows in blocks(np.arange(len(self.images)))]
        leads = [(part @ self.junk.T).max(1) - (part @ self.scenery.T).max(1) for part in parts]
        return expit(np.concatenate(leads) + config.clear_gain / 2)

    def misfit(
        self, classes: np.ndarray, typical: np.ndarray, usefulness: float, config: Config
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return equation 9's first two terms for each row's class, and the phrase to blame.

        Logits count from what is usual among the `typical` members of the class, so a phrase that
        describes the class, as "a toy" does teddy bears, counts for nothing.
        """
        everyone = np.arange(len(classes))
        misfit, blamed = np.zeros(len(classes), np.float32), np.full(len(classes), NO_PHRASE)
        some = sample(everyone, config.sample_size, 0)
        in_the_set = np.quantile(self.images[some] @ self.junk.T, USUAL, axis=0)
        for members in split_by(classes, everyone):
            vectors = np.r_[self.junk, -usefulness * self.classes[classes[members[:1]]]]
            references = members[typical[members]] if typical[members].any() else members
            usual = np.quantile(self.images[references] @ vectors.T, USUAL, axis=0)
            # What the user has excluded is junk even where it fills a class.
            usual[: self.excluded] = np.minimum(usual[:-1], in_the_set)[: self.excluded]
            for rows in blocks(members):
                gains = self.images[rows] @ vectors.T - usual
                most, phrase = gains[:, :-1].max(1), gains[:, :-1].argmax(1)
                misfit[rows] = most + gains[:, -1]
                blamed[rows] = np.where(most > config.clear_gain, phrase, NO_PHRASE)
        return misfit, blamed


@dataclass(frozen=True)
class Junk:
    """What the class names say about junk. A sample of the images may be all that they read."""

    probability: np.ndarray  # (n,) j
    blamed: np.ndarray  # (n,) the phrase that describes the image, or NO_PHRASE
    usefulness: float | None = None  # None where no names were read

    @classmethod
    def unknown(cls, count: int) -> "Junk":
        return cls(np.zeros(count, np.float32), np.full(count, NO_PHRASE))

    def subset(self, rows: np.ndarray) -> "Junk":
        return Junk(self.probability[rows], self.blamed[rows], self.usefulness)


@dataclass(frozen=True)
class Misfit:
    values: np.ndarray  # (n,) equation 9, without its last term
    members: np.ndarray  # (n,) the probability that nothing else explains the image as an outsider
    not_scenery: np.ndarray

    def junk_probability(self, outsider_score: np.ndarray | float, config: Config) -> np.ndarray:
        misfit = self.values + config.cue_weights[1] * outsider_score
        return _mixture_posterior(misfit, self.members, config) * self.not_scenery


def _mixture_posterior(misfit: np.ndarray, members: np.ndarray, config: Config) -> np.ndarray:
    """Return the posterior of a mixture: a Gumbel for the set's real members, a normal for junk.

    The misfit is a maximum, hence the Gumbel. EM fits it, and the share of junk, to the rows as
    far as they are `members`.
    """
    distance, deviation = config.junk_misfit
    junk = (misfit > np.median(misfit) + distance / 2) * 1.0
    for _ in range(30):
        weights = members * (1 - junk) + 1e-9
        mean = np.average(misfit, weights=weights)
        spread = np.sqrt(np.average((misfit - mean) ** 2, weights=weights))
        # A set of near copies must not make a small misfit look large.
        scale = max(spread, 0.4 * deviation) * np.sqrt(6) / np.pi
        # Outside this range the two tails would turn the order round, so the ratio goes straight.
        within = misfit.clip(mean, mean + distance)
        of_members = gumbel_r.logpdf(within, mean - np.euler_gamma * scale, scale)
        log_ratio = norm.logpdf(within, mean + distance, deviation) - of_members
        share = (members @ junk + 0.5) / (members.sum() + 1)
        junk = expit(logit(share) + log_ratio + (misfit - within) / scale)
    return junk.astype(np.float32)

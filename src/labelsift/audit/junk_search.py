"""Looking for junk with as few images through the image-text model as will do.

A sample of the most suspicious images comes first. Only if it shows junk that the audit would pass
are more read, for as long as they hold junk. The rest are estimated from the backbone's features.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from scipy import linalg
from scipy.special import expit

from labelsift.audit import unjudged
from labelsift.audit.config import DEFAULTS, Config
from labelsift.audit.kernel import kernel
from labelsift.audit.names import NO_PHRASE, Junk, Names
from labelsift.audit.records import NO_LABEL, Labels
from labelsift.audit.rounds import Rounds
from labelsift.audit.sphere import Sphere, blocks, sample, split_by

SUSPECTS = 64  # read first, from the most suspicious tenth of the set
WORTH_READING = 0.01  # the share of the set that must be likely junk for the search to go on
BATCHES = 20  # a batch is this small a part of a large set
WORTH_A_BATCH = 0.1  # the share of a batch that must be likely junk for another to be read
SMALL_SET = 600  # up to this many images are all read, since estimates need that many examples

Read = Callable[[np.ndarray], np.ndarray]  # rows -> their images' vectors in the image-text model
# Rows from the most suspicious to the most typical, and whether the audit passes each.
Ranking = tuple[np.ndarray, np.ndarray]


@torch.no_grad()
def by_suspicion(
    features: np.ndarray, labels: Labels, seed: int, config: Config = DEFAULTS
) -> Ranking:
    """Rank a sample by its distance from the class cores, without the outsiders already found."""
    labelled = np.flatnonzero(labels.independent() & (labels.given != NO_LABEL))
    rows = sample(labelled, 2 * config.sample_size, seed)
    if not features.shape[1]:  # a network has yet to learn them
        return np.random.default_rng(seed).permutation(rows), np.ones(len(rows), bool)
    labels = labels.subset(rows)
    rounds = Rounds(features[rows], labels, unjudged.too_small(labels, config), seed, config)
    first = rounds.first()
    order = np.argsort(-rounds.cores.deviation.min(1), kind="stable")
    order = order[first.posterior()[order, -1] < 0.5]
    return rows[order], first.p_wrong()[order] < 0.5


def screen(
    ranking: Ranking, labels: Labels, phrases: Names, read: Read, config: Config = DEFAULTS
) -> tuple[Junk, bool]:
    """Return the clear junk among a few suspects, and whether there is enough to read on."""
    ranked, passed = ranking
    count = min(SUSPECTS, len(ranked))
    if not count:
        return Junk.unknown(len(labels.given)), False
    # The very first ranks are all read, and later ones stand for ever more images.
    skipped = max(len(ranked) // 10 - count, 0) * np.linspace(0, 1, count) ** 2
    ranks = np.arange(count) + skipped.astype(int)
    suspects = ranked[ranks]
    names = replace(phrases, images=read(suspects))
    # A phrase that comes near the class names is a reason to read on. For a flag from this sample
    # alone it must beat them: the most suspicious of any set hold a few that come near.
    probability, near = _junk_lead(names, config)
    usefulness = names.usefulness(
        np.flatnonzero(passed[ranks]), labels.given[suspects[passed[ranks]]]
    )

    # A phrase may describe the whole class, as "a toy" does teddy bears. Typical members tell.
    doubted = labels.given[suspects[near]]
    of_those = ranked[passed & np.isin(labels.given[ranked], doubted)]
    typical = [members[-3:] for members in split_by(labels.given, of_those)]
    rows = np.concatenate([suspects, *typical])
    names = replace(phrases, images=read(rows))
    blamed = names.misfit(labels.given[rows], np.arange(len(rows)) >= count, 0, config)[1][:count]
    likely = near & (blamed != NO_PHRASE)

    junk = Junk.unknown(len(labels.given))
    pictures = np.arange(len(labels.given)) if labels.sources is None else labels.sources
    for place in np.flatnonzero(likely & (probability > 0.5)):
        copies = pictures == pictures[suspects[place]]
        junk.probability[copies], junk.blamed[copies] = probability[place], blamed[place]
    overlooked = np.diff(ranks, prepend=-1) @ (likely & passed[ranks])
    return replace(junk, usefulness=usefulness), bool(overlooked >= WORTH_READING * len(ranked))


def read_on(
    features: np.ndarray,
    labels: Labels,
    phrases: Names,
    read: Read,
    known: np.ndarray,
    seed: int,
    config: Config = DEFAULTS,
) -> np.ndarray:
    """Return every image's vector, read or estimated. The `known` rows have been read already.

    A random batch comes first, to learn from. Batches of the likeliest junk follow, until one holds
    little of it, or half of the set is read.
    """
    everyone = np.arange(len(features))
    budget = max(SMALL_SET, len(features) // 2)
    if budget >= len(features) or not features.shape[1]:
        return read(everyone)
    batch_size = min((budget - len(known)) // 3, max(SMALL_SET // 3, len(features) // BATCHES))
    drawn = sample(np.setdiff1d(everyone, known), np.clip(batch_size, 0, config.sample_size), seed)
    sphere, rows, batch = Sphere.of(features), np.union1d(known, drawn), everyone[:0]
    while True:
        names = replace(phrases, images=_estimated(sphere, rows, read(rows), config))
        misfit, blamed = names.misfit(labels.given.clip(0), labels.given != NO_LABEL, 1, config)
        likely = _junk_lead(names.subset(batch), config)[1] & (blamed[batch] != NO_PHRASE)
        has_run_dry = len(rows) >= SMALL_SET and likely.sum() < WORTH_A_BATCH * len(batch)
        if has_run_dry or not 0 < batch_size <= budget - len(rows):
            return names.images
        misfit[labels.given == NO_LABEL] = -np.inf
        unread = np.setdiff1d(everyone, rows)
        batch = unread[np.argsort(-misfit[unread], kind="stable")[:batch_size]]
        rows = np.union1d(rows, batch)


def _junk_lead(names: Names, config: Config) -> tuple[np.ndarray, np.ndarray]:
    """Return the probability that junk beats every class name, and whether it comes near them."""
    if not len(names.images):
        return np.zeros(0), np.zeros(0, bool)
    lead = (names.images @ names.junk.T).max(1) - (names.images @ names.classes.T).max(1)
    not_scenery = names.not_scenery(config)
    return not_scenery * expit(lead), not_scenery * expit(lead + config.clear_gain / 2) > 0.5


def _estimated(sphere: Sphere, rows: np.ndarray, vectors: np.ndarray, config: Config) -> np.ndarray:
    """Return the `vectors` of `rows`, and for the others a kernel ridge regression's estimate."""
    chosen = sample(np.arange(len(rows)), config.sample_size, 0)
    examples, mean = sphere[rows[chosen]], vectors.mean(0)
    ridge = 0.03 * np.eye(len(examples))  # small, since the vectors have no label noise
    system = kernel(examples, examples, config.sharpness) + ridge
    weights = linalg.solve(system, vectors[chosen] - mean, assume_a="pos").astype(np.float32)
    estimates = np.empty((len(sphere.features), vectors.shape[1]), np.float32)
    for block in blocks(np.arange(len(estimates))):
        estimates[block] = kernel(sphere[block], examples, config.sharpness) @ weights + mean
    estimates[rows] = vectors
    return estimates

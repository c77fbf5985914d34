"""The audit of sets of tags: each tag is an attribute with the classes "no" and "yes".

docs/tags.md gives the model. The tags share one kernel regression and their error rates, and are
evidence for each other. Large tables have a row for each tag and a column for each image.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy.special import expit, logit

from labelsift.audit import Audit
from labelsift.audit.config import DEFAULTS, NOISE_FREE, Config, Normal
from labelsift.audit.names import NO_PHRASE
from labelsift.audit.products import CPU
from labelsift.audit.records import CLEAN, NO_LABEL, Candidates, Labels
from labelsift.audit.ridge import Ridge
from labelsift.audit.sphere import Sphere, blocks
from labelsift.audit.tags.context import VAGUE, Beliefs, Context, fit_context
from labelsift.audit.tags.head import ASINH_SCALE, TagHead
from labelsift.audit.tags.noise import LinePrior, Rates, TagNoise, fit_noise
from labelsift.audit.tags.table import NO, YES, TagTable
from labelsift.audit.tags.verdicts import (
    EqualFiles,
    JudgedTag,
    judge_tag,
    unjudged_classes,
    with_trusted_labels,
)
from labelsift.progress import say, showing, track

USUAL_SLOPE = Normal(3, 2)  # in nats for a standard deviation of a score
# The context's scores are log-odds already, but too sure where few images carry the tag.
NEARLY_CALIBRATED = LinePrior(Normal(1, 0.5), Normal(0, VAGUE))
CALIBRATED = LinePrior(Normal(1, 0), Normal(0, 0))


@torch.no_grad()
def audit_tags(
    features: np.ndarray,
    labels: Sequence[Labels],
    balance: bool = False,
    seed: int = 0,
    config: Config = DEFAULTS,
    device: torch.device = CPU,
) -> list[Audit]:
    """Judge every label of every tag, and fit one classifier, which each `Audit.head` refers to.

    The groups, copies and equal files are those of the first tag.
    """
    table = TagTable.of(labels)
    shares = table.shares()
    vague = LinePrior(USUAL_SLOPE, Normal(logit(shares), VAGUE))
    with track("Judging tags", 3) as advance:
        head, image_scores = _regress(features, table, shares, seed, config, device)
        advance(1)
        alone = fit_noise(image_scores, table, vague, config)
        beliefs = Beliefs.of(image_scores, table, alone)
        context, scores = fit_context(beliefs, table, alone, seed, config)
        del beliefs
        advance(1)
        noise = fit_noise(scores, table, NEARLY_CALIBRATED, config)
        if not noise.converged:
            say("The fit of the noise model has not converged, so its probabilities may be off.")
        unchecked = [
            unjudged_classes(
                noise.log_odds(scores, tag), noise.rates(tag), table, tag, of_tag, config
            )
            for tag, of_tag in enumerate(labels)
        ]
        by_tag = _judge(scores, table, labels, noise, unchecked, config)
        # Nothing can vouch for the labels that cannot be checked, so they are taught as they are.
        lines = fit_noise(image_scores, table.believing(unchecked), vague, config, rates_of=noise)
        head.fill(slopes=lines.slopes, biases=lines.biases, partners=context.partners)
        head.fill(context_weights=_calibrated(context, noise), balancing=-logit(shares) * balance)
        audits = []
        for tag, (final, untrusted) in enumerate(by_tag):
            by_image = lines.log_odds(image_scores, tag)
            figures = _figures(by_image, table.given[tag], noise.rates(tag), untrusted)
            audits.append(_audit(final, untrusted, by_image, head, unchecked[tag], figures))
        advance(1)
    return audits


def plain_tag_training(
    features: np.ndarray,
    labels: Sequence[Labels],
    balance: bool,
    seed: int,
    device: torch.device = CPU,
) -> list[Audit]:
    """Fit the baseline, which is trained on the given labels: the same model without noise."""
    nothing = np.full(len(features), NO_LABEL)
    untrusted = [replace(tag, trusted=nothing) for tag in labels]
    with showing(False):
        return audit_tags(
            features, untrusted, balance, seed, replace(NOISE_FREE, candidates=0), device
        )


@torch.no_grad()
def judge_new_tags(
    head: TagHead,
    features: np.ndarray,
    labels: Sequence[Labels],
    unjudged_classes: Sequence[np.ndarray],
    config: Config = DEFAULTS,
) -> list[JudgedTag]:
    """Judge labels that the classifier has never seen, with error rates fitted to them alone."""
    table, files = TagTable.of(labels).without_trusted(), EqualFiles.of(labels[0])
    stored: dict[str, Any] = {name: value.cpu().numpy() for name, value in head.named_buffers()}
    image_scores = head.scores(features, np.arange(len(features)))
    as_stored = LinePrior(Normal(stored["slopes"], 0), Normal(stored["biases"], 0))
    beliefs = Beliefs.of(image_scores, table, fit_noise(image_scores, table, as_stored, config))
    scores = Context(stored["partners"], stored["context_weights"]).scores(beliefs)
    noise = fit_noise(scores, table, CALIBRATED, config)
    return [
        judge_tag(scores[tag], noise.rates(tag), table.given[tag], classes, files)
        for tag, classes in enumerate(unjudged_classes)
    ]


def _regress(
    features: np.ndarray,
    table: TagTable,
    shares: np.ndarray,
    seed: int,
    config: Config,
    device: torch.device,
) -> tuple[TagHead, np.ndarray]:
    """Return a head that can score images, and every image's scores out of fold."""
    n_tags, count = table.given.shape
    labelled = ((table.given != NO_LABEL) | (table.trusted != NO_LABEL)).any(0)
    rows = np.flatnonzero(labelled if labelled.any() else ~labelled)
    targets = np.empty((len(rows), n_tags), np.float32)
    for tag, share in enumerate(shares):  # a cell without a label pulls neither way
        targets[:, tag] = np.array([-share, 1 - share, 0], np.float32)[table.best(tag)[rows]]
    one_class = replace(Labels.plain(np.zeros(len(rows), int), 1), groups=table.groups[rows])
    ridge = Ridge(Sphere.of(features), rows, one_class, seed, config, targets, device)
    left_out = np.empty_like(targets)
    for places, values in ridge.left_out(targets):
        left_out[places] = values
    head = TagHead(
        features.shape[1], len(ridge.landmarks), n_tags, min(config.candidates, n_tags - 1)
    )
    head.fill(
        centre=ridge.sphere.centre,
        spread=ridge.sphere.spread,
        landmarks=ridge.landmarks,
        sharpness=config.sharpness,
        weights=ridge.weights(targets),
        offsets=shares - (shares > 0.5),
        # A tag whose labels are all the same has no spread but that of rounding.
        units=np.maximum(left_out.std(0), 1 / len(rows)),
        asinh_scale=ASINH_SCALE,
    )
    scores = np.empty((n_tags, count), np.float32)
    scores[:, ~labelled] = head.scores(features, np.flatnonzero(~labelled))
    for places in blocks(np.arange(len(rows))):
        scores[:, rows[places]] = head.compressed(torch.as_tensor(left_out[places])).T.numpy()
    return head, scores


def _judge(
    scores: np.ndarray,
    table: TagTable,
    labels: Sequence[Labels],
    noise: TagNoise,
    unchecked: list[np.ndarray],
    config: Config,
) -> list[tuple[JudgedTag, JudgedTag]]:
    """Return each tag's verdicts with and without the trusted labels."""
    untrusted_noise = noise
    if any_trusted := any((tag.trusted != NO_LABEL).any() for tag in labels):
        untrusted_noise = fit_noise(scores, table.without_trusted(), NEARLY_CALIBRATED, config)
    files, by_tag = EqualFiles.of(labels[0]), []
    for tag, of_tag in enumerate(labels):
        log_odds, given = untrusted_noise.log_odds(scores, tag), of_tag.given.astype(np.int8)
        final = untrusted = judge_tag(
            log_odds, untrusted_noise.rates(tag), given, unchecked[tag], files
        )
        if any_trusted:
            posterior = files.posterior(noise.log_odds(scores, tag), given, noise.rates(tag))
            final = with_trusted_labels(untrusted, posterior, of_tag, config)
        by_tag.append((final, untrusted))
    return by_tag


def _calibrated(context: Context, noise: TagNoise) -> np.ndarray:
    """Return the context's weights with the final lines worked in. The first term is constant."""
    weights = noise.slopes[:, None] * context.weights
    weights[:, 0] += noise.biases
    return weights


def _figures(
    log_odds: np.ndarray, given: np.ndarray, rates: Rates, untrusted: JudgedTag
) -> dict[str, float]:
    labelled = given != NO_LABEL
    log_odds, given, count = log_odds[labelled], given[labelled], max(int(labelled.sum()), 1)
    return {
        "epoch": 1,
        "loss": round(-rates.log_likelihood(log_odds, given) / count, 6),
        "accuracy_on_given_labels": float(((log_odds > 0) == given).sum() / count),
        "flagged": int((untrusted.verdicts.probabilities[:, CLEAN] < 0.5).sum()),
    }


def _audit(
    final: JudgedTag,
    untrusted: JudgedTag,
    by_image: np.ndarray,
    head: TagHead,
    unchecked: np.ndarray,
    figures: dict[str, float],
) -> Audit:
    """Arrays that are the same throughout are broadcast, as there may be thousands of tags."""
    count = len(by_image)
    zeros = np.broadcast_to(np.float32(0), count)
    classes = np.broadcast_to(np.array([NO, YES], np.int32), (count, 2))
    return Audit(
        verdicts=final.verdicts,
        prior_verdicts=untrusted.verdicts,
        judged=final.judged,
        checked=untrusted.judged,
        noise_interval=final.noise_interval,
        prior_interval=untrusted.checked_interval,
        deviation=zeros,
        junk=zeros,
        blamed=np.broadcast_to(NO_PHRASE, count),
        name_usefulness=None,
        candidates=Candidates(classes, expit(np.c_[-by_image, by_image])),
        head=head,  # type: ignore[arg-type]
        unjudged_classes=unchecked,
        class_means=np.zeros((2, 0), np.float32),
        overlapping=np.zeros((0, 2), int),
        history=[figures],
    )

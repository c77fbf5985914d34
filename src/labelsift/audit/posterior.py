"""The posterior over each image's true class: equations 5 to 8 of docs/model.md.

A classifier that errs on hard images and annotators who do give the same likelihood. This file
divides those disagreements between the two, and says how far that division could be off.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from labelsift.audit.evidence import Evidence
from labelsift.audit.model import TINY, Model

Bound = Literal["lowest", "expected", "highest"]
# An outsider looks much like a hard member of a class, so its log-odds may be off by one.
OUTSIDER_SHIFTS: dict[Bound, int] = {"lowest": -1, "expected": 0, "highest": 1}


@dataclass(frozen=True)
class Attribution:
    """How the disagreements between labels and classifier are divided, for the whole set."""

    classifier_share: float  # b: of the fitted look-alike errors
    guess_exponents: dict[Bound, float]  # γ: 0 if annotators never guess, 1 if they always do
    hidden_mistakes: float  # the share of images that may be flagged for the classifier's mistakes

    @classmethod
    def of(cls, model: Model, evidence: Evidence) -> "Attribution":
        config, transitions = model.config, model.transitions(evidence)
        p = model.class_probabilities(evidence)
        prior = (1 - model.outsider_probability(evidence))[:, None] * p

        def mean_over_members(values: Tensor) -> float:
            return float((prior * values).sum() / (prior.sum() + TINY))

        error = max(1 - mean_over_members(p), 1e-6)
        look_alike_rate = mean_over_members(transitions.look_alike_rate)
        sure_mistakes, random_rate = config.sure_mistakes * error**2, _random_rate(model, evidence)

        # Equation 5. Annotators who confuse clear images guess on hard ones.
        by_clear_images = max(look_alike_rate - sure_mistakes, 0) / error
        with_label, with_neighbours = evidence.disagreement
        with_label = max(with_label - random_rate * (1 - with_label), 1e-6)
        by_neighbours = 1 - (with_neighbours / with_label) ** 2
        shown = (
            config.guess_factor
            * float(model.look_alike_share)
            * max(by_clear_images, by_neighbours)
        )
        # Where errors are mostly random, the labels come from a process that ignores the image.
        hidden = config.guess_factor * error
        human_made = (hidden * error / (hidden * error + random_rate + TINY)) ** 2
        hidden *= human_made
        exponents: dict[Bound, float] = {
            "lowest": 0,
            "expected": min(shown + config.expected_share * hidden, 1),
            "highest": min(2 * shown + hidden, 1),
        }
        # Equation 6. Errors far commoner than the classifier's sure mistakes are real.
        classifier_share = min(sure_mistakes / (look_alike_rate + TINY), 1) ** 2
        return cls(classifier_share, exponents, sure_mistakes * human_made)


def _random_rate(model: Model, evidence: Evidence) -> float:
    """Return the share of labels that are wrong for reasons unrelated to how the image looks.

    Those are outsiders, uniform errors, and pair flips that do not go to the nearest look-alike.
    """
    transitions, o = model.transitions(evidence), model.outsider_probability(evidence)
    nearest = torch.as_tensor(np.append(evidence.likeness.row_maxima, np.float32(1)))
    by_look = transitions.pair * evidence.look_alike / nearest[evidence.classes]
    unrelated = (transitions.total - transitions.look_alike - by_look) * ~evidence.is_label
    unrelated = (1 - o) * (model.class_probabilities(evidence) * unrelated).sum(1)
    share = (unrelated + o * evidence.label_share) / (model.label_probability(evidence) + TINY)
    return float(share.sum()) / max(len(share), 1)


def posterior(model: Model, evidence: Evidence, attribution: Attribution, bound: Bound) -> Tensor:
    """Return P(true class | given label) for the candidates, and last for being an outsider."""
    doubt = _doubt(model, evidence)
    exponents = torch.as_tensor(attribution.guess_exponents[bound]).expand(len(doubt))
    return evidence.in_slices(
        lambda part, rows: _posterior(
            model, part, doubt[rows], exponents[rows], attribution.classifier_share, bound
        )
    )


def _posterior(
    model: Model,
    evidence: Evidence,
    doubt: Tensor,
    exponent: Tensor,
    classifier_share: float,
    bound: Bound,
) -> Tensor:
    config, acceptable = model.config, evidence.acceptable
    p = model.class_probabilities(evidence)
    o = (model.outsider_probability(evidence).logit() + OUTSIDER_SHIFTS[bound]).sigmoid()
    transitions, prior = model.transitions(evidence), (1 - o)[:, None] * p
    members = (prior * transitions.total).sum(1) + TINY

    # The errors that the transition matrix explains, less those that are the classifier's.
    errors = transitions.total - classifier_share * transitions.look_alike
    errors = prior * errors * ~acceptable
    right_by_matrix = (1 - errors.sum(1) / members).clamp(TINY, 1)

    # Equation 7. The less an image looks like its label, the likelier that was a wrong guess.
    not_flipped = right_by_matrix ** (1 - exponent)
    right = not_flipped * (-exponent * doubt).exp()
    guessed = not_flipped - right

    # Equation 8. Where the label is wrong, the true class is another one, or none.
    no_class = guessed * (config.outsider_bias_if_wrong + model.novelty(evidence)).sigmoid()
    classes = members[:, None] * (
        right[:, None] * evidence.is_label
        + (1 - not_flipped)[:, None] * _summing_to_1(errors)
        + (guessed - no_class)[:, None] * _summing_to_1(p * ~acceptable)
    )
    outsider = o * evidence.label_share + members * no_class + evidence.junk * classes.sum(1)
    joint = torch.cat([classes * (1 - evidence.junk)[:, None], outsider[:, None]], 1)
    return _summing_to_1(joint + TINY)


def _doubt(model: Model, evidence: Evidence) -> Tensor:
    """Return the values of the kernel classifier's -log P(label), in the order that all cues give.

    The other cues rank people's errors better, but only the kernel classifier is calibrated.
    """
    of_label = evidence.in_slices(
        lambda part, _: (model.class_probabilities(part) * part.acceptable).sum(1)
    )
    config, surprise = model.config, -(of_label + TINY).log().clamp(max=0)
    blend = surprise.lerp(evidence.linear_surprise, config.linear_share)
    blend = torch.where(blend.isnan(), surprise, blend)
    order = (blend + config.doubt_per_deviation * evidence.deviation.clamp(min=0)).numpy()
    ranked, doubt = np.argsort(order), np.empty_like(order)
    doubt[ranked] = np.interp(order[ranked], order[ranked], np.sort(surprise))  # ties share a value
    return torch.as_tensor(doubt)


def _summing_to_1(rows: Tensor) -> Tensor:
    return functional.normalize(rows, p=1, eps=TINY)

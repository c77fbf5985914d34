"""Every number of the audit that is not fitted, with its reason. docs/model.md uses these names."""

from dataclasses import dataclass
from typing import NamedTuple


class Normal(NamedTuple):
    """A prior on a fitted parameter. A deviation of 0 fixes the parameter at the mean."""

    mean: float
    deviation: float


@dataclass(frozen=True)
class Config:
    # The classifier.
    # k = exp(sharpness (cos - 1)). Held-out error is flat from 1 to 2 on every set tried.
    sharpness: float = 1.5
    # The ridge penalties among which held-out squared error chooses.
    penalties: tuple[float, ...] = (10, 3, 1, 0.3, 0.1, 0.02)
    # Whether a fit to the posterior follows the fit to the labels. A third one gains nothing.
    recursive: bool = True

    # Class probabilities.
    # A high score says less than a low one: asinh(score / knee) follows true labels best.
    knee: float = 0.45
    # More rivals need a sharper softmax: 1 / temperature is about a + b log(classes).
    usual_sharpness: tuple[float, float] = (5.2, 3.4)
    log_temperature: Normal = Normal(0, 0.2)
    # Ridge regression shrinks small classes most, so each class has a bias.
    class_bias: Normal = Normal(0, 1)
    # Of logits from outside, such as those of the class names, which may mean nothing.
    logit_weight: Normal = Normal(0, 0.5)
    # Of a finished classifier's logits, where it judges new labels. They are nearly calibrated.
    classifier_weight: Normal = Normal(1, 0.1)

    # The noise matrix. Odds are those of a wrong label against the right one.
    # 5% of wrong labels is usual, and 0.1% or 70% is possible.
    error_log_odds: Normal = Normal(-3, 2)
    # The share of errors that go to look-alike classes, which the labels have to show.
    look_alike_log_odds: Normal = Normal(-2, 2)
    # A class is exp(slope cos) times as likely to be named, by the cosine of the class means.
    look_alike_slope: float = 0.7
    # An even error names a label as its share to this power: 0 is evenly, 1 in proportion.
    popularity: Normal = Normal(0, 0.3)
    # Of one class being given one other label time and again.
    pair_log_odds: Normal = Normal(-3, 1.5)
    # The pair was picked from all labels, so it must gain this many times log(classes) nats.
    pair_choice_cost: float = 1.5
    # The classifier's own confusions look like a pair, but run both ways. So one that does must
    # also gain this many nats for each image that the classifier is expected to get wrong.
    pair_confusion_cost: float = 0.5

    # What the labels cannot tell apart.
    # For each look-alike error on a clear image, people make about this many on hard ones.
    guesses_per_error: float = 8.0
    # Guesses are a human trait, and so are errors that nearly all go to look-alikes: the guess
    # rate falls with this power of the look-alike share.
    guess_power: float = 3.0
    # A classifier with expected error e is sure and wrong on about this times e² of the images.
    sure_mistakes: float = 0.3
    # Two classes overlap if their means are this alike, and this share of their images changes
    # sides. Classes that merely look alike, such as cats and dogs, stay under 0.6.
    overlap_cosine: float = 0.7
    overlap_exchange: float = 0.25
    # Either label of overlapping classes is then nearly always acceptable.
    overlap_accepted: float = 0.95

    # Outsiders: the log-odds are a bias plus a weight for each cue.
    # By class scores: rare until the labels show images that are labelled at random.
    scattered_bias: Normal = Normal(-9, 2)
    low_score_weight: Normal = Normal(3, 1)
    outsider_score_weight: Normal = Normal(6, 2)
    # By geometry. An unrelated image has about a quarter of the usual similarity to the cores.
    foreign_remoteness: Normal = Normal(0.75, 0.17)
    # The spread of the set's own images is measured, within bounds that outsiders cannot stretch.
    usual_remoteness_spread: tuple[float, float] = (0.15, 0.22)
    # Most remote images are outsiders, unless their labels turn out to suit them.
    foreign_log_odds: Normal = Normal(1, 2)
    # Remoteness is the mean over this many neighbours, so that one outsider does not hide another.
    neighbours: int = 5
    # Where scattered outsiders abound, some more hide under a label that suits them.
    hidden_outsiders: float = 0.3
    # An image is unusual from this many deviations away from the core of its class, gradually.
    unusual_from: float = 4.0
    unusual_slope: float = 1.2
    # Unusual images are as often a real minority as junk. Below one half, none is flagged for it.
    unusual_is_junk: float = 0.45

    # Junk, by the class names. Misfits are in the image-text model's logits.
    # What is usual in a class is this quantile, which holds even if most of its images are junk.
    usual_name_quantile: float = 0.25
    # Junk also lies far from the core of its class, and resembles other junk.
    misfit_per_deviation: float = 2.0
    misfit_per_outsider_score: float = 4.0
    # Junk lies this far above the mean of the set's own images.
    junk_misfit: Normal = Normal(10, 3.7)
    # A set of near copies must not make a small misfit look large.
    least_misfit_spread: float = 1.5
    # A phrase is given as the reason for a flag if it suits the image this much more than usual.
    blamed_from: float = 4.0

    # What answers can correct: deviations of the priors on changes to the log-odds.
    answer_bias: float = 2.0
    answer_slope: float = 0.3
    answer_deviation: float = 0.8
    answer_features: float = 5.0  # so that one answer moves its look-alikes by a few nats
    # The labels themselves have fitted the odds of another class, so those move this much less.
    answer_wrong_share: float = 0.3
    # No verdict is taken to be rarer than this, or no answer could overturn it.
    answer_floor: float = 0.002

    # What is not judged.
    # A class needs this many images outside its largest group to vouch for it.
    fewest_images: int = 5
    # And out-of-fold predictions that agree with its labels beyond chance, at this level.
    significance: float = 0.01

    # `--balance` divides a class's scores by its size to this power. Ridge regression shrinks the
    # scores of a small class towards 0, which a bias cannot undo.
    balance_power: float = 0.5
    # Of new images that belong to a class, `predict --allow-unknown` may turn away this share.
    false_unknowns: float = 0.03

    # Compute budgets. More gains little, and costs time or memory in proportion.
    landmarks: int = 1500  # of the kernel; the time grows with their square
    folds: int = 5  # of the recursion
    candidates: int = 16  # classes kept for each image
    rows_to_tune: int = 2000  # that choose the penalty
    rows_to_fit: int = 20_000  # that fit the parameters
    references: int = 2000  # core images that remoteness is measured against
    answers: int = 5000  # that are learned from
    steps: int = 60  # of L-BFGS


DEFAULTS = Config()
NEVER = Normal(-60, 0)  # log-odds
IGNORED = Normal(30, 0)  # a log-temperature at which the scores have no say
# For choosing the labels that a network learns from scratch. On weak features, flat probabilities
# explain the labels as well as noise does, and an audit that could choose would doubt nothing.
FOR_WEAK_FEATURES = Config(
    recursive=False,  # the network is the second fit
    log_temperature=Normal(0.25, 0),
    scattered_bias=Normal(-3, 0),
    unusual_is_junk=0,  # withholding such labels would lose a real minority
)
# Plain training: no label is wrong, and no image is an outsider.
NOISE_FREE = Config(
    recursive=False,
    error_log_odds=NEVER,
    pair_log_odds=NEVER,
    sure_mistakes=0,
    scattered_bias=NEVER,
    low_score_weight=Normal(0, 0),
    outsider_score_weight=Normal(0, 0),
    foreign_log_odds=NEVER,
    unusual_is_junk=0,
)

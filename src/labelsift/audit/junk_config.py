"""Every number of the search for junk. docs/junk.md uses these names."""

from dataclasses import dataclass


@dataclass(frozen=True)
class JunkConfig:
    # benchmarks/junk.py fits these three. Each is a bias, and then a weight for each cue.
    # Equation 1: the phrase gain, the name loss, the distance from the cores, the scenery's lead.
    misfit_weights: tuple[float, ...] = (-4.73, 1.03, 5.83, 15.61, -0.53)
    # Equation 2: the misfit, and the resemblance to other misfits.
    junk_weights: tuple[float, ...] = (-3.57, 0.41, 10.12)
    # In the sample: the cues of equation 1, with the backbone's distance.
    sample_weights: tuple[float, ...] = (-4.27, 1.01, 0.66, 0.9, -0.29)

    # A named core ends this many logits below the best few of its class, which are this share.
    core_depth: float = 4.0
    best_share: float = 1 / 30
    # What is usual in a core starts from this many images of the whole set's cores.
    prior_members: float = 3.0
    neighbours: int = 5  # in the cores, whose mean cosine gives the distance
    # A name's loss is tolerated up to a + b variety logits. The variety of a set is the range of
    # the distance between two quantiles, which junk does not reach.
    name_tolerance: tuple[float, float] = (1.0, 20.0)
    variety_quantiles: tuple[float, float] = (0.1, 0.6)
    # The kernel ridge regression that gives the resemblance.
    sharpness: float = 3.0
    ridge: float = 0.5
    # Where the scenery's lead, plus its median in the set, exceeds this many logits, the log-odds
    # of junk are at most the second number. So scenery excuses more in a set of outdoor photos.
    scenery_lead: float = 4.0
    most_in_scenery: float = -1.0
    # A phrase describes an image if it suits it this many logits more than it does the core.
    clear_gain: float = 4.0

    # The sample: images whose label is disputed, the most remote share of the others, and the rest.
    sample_sizes: tuple[int, int, int] = (20, 28, 32)
    second_sample_sizes: tuple[int, int, int] = (80, 112, 128)  # if the first leaves doubt
    remote_share: float = 0.1
    # With these probabilities, an image there is counted as junk, and is flagged.
    likely_junk: float = 0.97
    plain_junk: float = 0.95
    # Every image is read if the sample suggests this share of junk.
    worth_reading: float = 0.02

    # Or if the names, with this weight on their logits, would add this much to the accuracy, after
    # one standard error of the sample is taken off.
    worth_trying: float = 0.02
    name_weight: float = 1.0
    # The image-text model is slower, so it becomes the backbone only if it gains this much.
    worth_switching: float = 0.01

    # Compute budgets: images from the cores, and those that the regression is fitted to.
    references: int = 10_000
    regression_rows: int = 2000

"""Fine-tuning with `auto`, of which only as much is kept as predicts held-out labels better.

The weights are interpolated between the pretrained and the fine-tuned ones (WiSE-FT, Wortsman et
al. 2022), so the result is one network, which is as fast as either.
"""

from copy import deepcopy
from dataclasses import replace

from torch import Tensor, nn

from labelsift.audit.records import NO_LABEL
from labelsift.engine.features import learned_features
from labelsift.errors import LabelsiftError
from labelsift.methods import held_out_check
from labelsift.methods.held_out import held_out_rows
from labelsift.methods.interface import Problem, Trained
from labelsift.methods.network_training import baselines_for, job_for, network_for, run_job
from labelsift.progress import say

HELD_OUT_SHARE = 0.2
# The share of the fine-tuned weights in each candidate, and what is said if it is chosen.
CANDIDATES = {
    0.0: "Fine-tuning has not clearly helped on held-out images, so the pretrained weights stay.",
    0.5: "The mean of the pretrained and the fine-tuned weights does best on held-out images.",
    1.0: "The fine-tuned weights do best on held-out images.",
}


def train(problem: Problem) -> Trained:
    seed = problem.settings.seed
    fullest = max(problem.labels, key=lambda labels: (labels.given != NO_LABEL).sum())
    held_out = held_out_rows(fullest.groups, fullest.given, HELD_OUT_SHARE, seed, fewest=0)
    if not held_out.any():
        raise LabelsiftError(
            "Fine-tuning is checked on a fifth of the labelled images, and there are too few "
            "images or groups to hold any out. Add some, or use --mode frozen."
        )
    network = network_for(problem)
    job, layers = job_for(network, problem), network.body[network.fixed_layers :]
    baselines, pretrained = baselines_for(job, problem), deepcopy(layers.state_dict())
    job = replace(job, labels=[held_out_check.hidden(labels, held_out) for labels in job.labels])
    trained, tuned = run_job(job, problem, baselines), deepcopy(layers.state_dict())

    _interpolate(layers, pretrained, tuned, 0.5)
    halfway = learned_features(layers, job.inputs, job.plan, job.device).cpu().numpy()
    candidates = trained.early_features, halfway, trained.features
    checks = [held_out_check.check(features, problem, held_out) for features in candidates]
    best = held_out_check.best_of(checks)
    share, message = list(CANDIDATES.items())[best]
    say(message)
    _interpolate(layers, pretrained, tuned, share)
    return replace(
        trained,
        features=candidates[best],
        # The fine-tuned weights vouch for the mistakes that they were taught, and the mean less so.
        early_features=halfway if share else trained.early_features,
        highest_noise=checks[0].highest_noise,
        logit_factors=checks[best].logit_factors,
    )


def _interpolate(
    layers: nn.Module, start: dict[str, Tensor], end: dict[str, Tensor], share: float
) -> None:
    """Give `layers` the weights at `share` of the way. Batch norm's counters are no weights."""
    layers.load_state_dict(
        {
            name: start[name].to(value).lerp(value, share) if value.is_floating_point() else value
            for name, value in end.items()
        }
    )

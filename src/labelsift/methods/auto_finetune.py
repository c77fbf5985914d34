"""`auto` when it fine-tunes: audit the pretrained features, and learn the posterior.

Fine-tuning is undone if it predicts fewer held-out labels. Otherwise the mean of the pretrained and
the fine-tuned weights is kept (WiSE-FT, Wortsman et al. 2022). It has most of the gain, and fewer
of the mistakes that the network was taught. Only the classifier reads the tuned features. They
vouch for the wrong labels that were taught, so the verdicts stay those of the pretrained ones.
"""

from copy import deepcopy
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from labelsift.audit.records import NO_LABEL
from labelsift.engine.features import learned_features
from labelsift.engine.method import Snapshot
from labelsift.methods import held_out_check
from labelsift.methods.audited import Audited
from labelsift.methods.held_out import held_out_rows
from labelsift.methods.held_out_check import HeldOutCheck
from labelsift.methods.interface import Problem, TrainedNetwork
from labelsift.methods.network_training import baselines_for, job_for, network_for, run_job
from labelsift.ops.losses import reweighted_softmax_loss
from labelsift.progress import say

HELD_OUT_SHARE = 0.2


class AutoFinetune(Audited):
    def before_training(self, snapshot: Snapshot) -> None:
        self.take(self.audit(snapshot))

    def loss(self, features: Tensor, logits: Tensor, labels: Tensor, indices: Tensor) -> Tensor:
        """Teach the posterior squared, so that a faint doubt does not blur a label."""
        clean, mislabeled, p_outsider = self.probabilities[indices].T
        trusted = self.trusted[indices]  # then `labels` holds the true class
        clean, mislabeled = torch.where(trusted, 1, clean), mislabeled * ~trusted
        candidates, weights = self.candidates[indices].long(), self.weights[indices]
        others = self.candidate_probabilities[indices] * (candidates != labels[:, None])
        posterior = torch.cat([clean[:, None], mislabeled[:, None] * _summing_to_1(others)], 1)
        targets = _summing_to_1(posterior.square()) * ((1 - p_outsider) * weights)[:, None]
        log_probabilities = logits.log_softmax(1)
        p_outsider = p_outsider * ((labels >= 0) | self.known_outsiders[indices])
        return (
            reweighted_softmax_loss(logits, labels, targets[:, 0])
            - (targets[:, 1:] * log_probabilities.gather(1, candidates)).sum(1).mean()
            - self.settings.push_weight * (p_outsider * log_probabilities.mean(1)).mean()
        )


def _summing_to_1(rows: Tensor) -> Tensor:
    return functional.normalize(rows, p=1)


def train(problem: Problem) -> TrainedNetwork:
    seed = problem.settings.seed
    fullest = max(problem.labels, key=lambda labels: (labels.given != NO_LABEL).sum())
    held_out = held_out_rows(fullest.groups, fullest.given, HELD_OUT_SHARE, seed, fewest=0)
    network = network_for(problem)
    job, layers = job_for(network, problem), network.body[network.fixed_layers :]
    baselines, pretrained = baselines_for(job, problem), deepcopy(layers.state_dict())
    job = replace(job, labels=[held_out_check.hidden(labels, held_out) for labels in job.labels])
    # The classifier must read the stored network, whose number format may not be the embedder's.
    frozen = learned_features(layers.to(job.device), job.inputs, job.plan, job.device).cpu().numpy()
    trained = replace(run_job(AutoFinetune, job, problem, baselines), predicts_by_audit=True)
    layers.load_state_dict(_mean_weights(pretrained, layers.state_dict()))
    tuned = learned_features(layers, job.inputs, job.plan, job.device).cpu().numpy()
    if not held_out.any():
        say("There are too few images or groups to hold any out, so fine-tuning is not validated.")
        return replace(trained, features=tuned)

    before, after = (held_out_check.check(part, problem, held_out) for part in (frozen, tuned))
    hits_before, hits_after = (sum(one.hits for one in checks) for checks in (before, after))
    outcome = f"Correct held-out predictions: {hits_after:,} fine-tuned, {hits_before:,} pretrained"
    if hits_after < hits_before:
        say(f"{outcome}. The pretrained weights are kept.")
        layers.load_state_dict(pretrained)
        return replace(trained, features=frozen)
    say(f"{outcome}.")
    factors = list(map(HeldOutCheck.logit_factor_to_match, after, before))
    return replace(trained, features=tuned, logit_factors=factors)


def _mean_weights(first: dict[str, Tensor], second: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: (first[name].to(value) + value) / 2 for name, value in second.items()}

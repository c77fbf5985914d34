"""Verdicts from the first pass alone, so that review can begin while a long fit goes on."""

from dataclasses import replace
from typing import Any

import torch

from labelsift import methods
from labelsift.data.wording import command
from labelsift.pipeline.refining import Features
from labelsift.pipeline.results import evaluate_run
from labelsift.pipeline.training import judge_attributes, problem_of
from labelsift.pipeline.writing import write_run
from labelsift.progress import say, showing
from labelsift.runs.writing import RunWriter

LONG_FIRST_PASS = 60.0  # seconds; after a shorter one, the final verdicts are soon there
NOTE = "provisional"


def write_provisional(
    features: Features,
    first_pass_seconds: float,
    sources: dict[str, Any],
    writer: RunWriter,
    device: torch.device,
) -> None:
    """Write a run from the `features` of the first pass, unless the folder has one to review."""
    settings, run = writer.settings, writer.run
    if first_pass_seconds < LONG_FIRST_PASS or methods.trains_network(settings):
        return
    if run.is_finished or run.log.steps():
        return
    problem = problem_of(features, settings, device, writer.checkpoint)
    trained = replace(methods.train(problem), baselines=[None] * len(problem.labels))
    with showing(False):
        fitted = judge_attributes(features, problem, trained)
        outcome = evaluate_run(features, fitted, sources | {"fingerprint": {}}, settings, device)
        results = outcome.results
        # It is no fit of its own: the final results take the number 1, and start the history.
        record = replace(results.record, provisional=True, fit_number=0)
        # samples.csv may be copied and read without the rest of the run.
        notes = (results.samples["notes"] + f";{NOTE}").str.lstrip(";")
        results = replace(results, record=record, samples=results.samples.assign(notes=notes))
        write_run(replace(outcome, results=results), features, writer)
    say(
        "Provisional verdicts are written. To begin the review while this fit goes on, run: "
        f"{command('review', run.path)}"
    )

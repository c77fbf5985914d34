"""The main job: read, embed, attach, refine, fit, evaluate, write.

Under torchrun, every process embeds and trains. `on_first` marks what the first does alone.
"""

import time

import torch

from labelsift import methods
from labelsift.engine.distributed import on_first
from labelsift.pipeline import class_names
from labelsift.pipeline.attaching import attach
from labelsift.pipeline.embedding import embed_splits
from labelsift.pipeline.fingerprints import Fingerprint, earlier_fit, keep_if_current
from labelsift.pipeline.inputs import Given, read_splits
from labelsift.pipeline.provisional import write_provisional
from labelsift.pipeline.refining import Features, refine
from labelsift.pipeline.results import evaluate_run
from labelsift.pipeline.rules import reading_for_rules, with_rules
from labelsift.pipeline.training import judge_attributes, problem_of
from labelsift.pipeline.writing import source_fields, write_run
from labelsift.runs.writing import RunWriter


def fit_run(given: Given, writer: RunWriter, device: torch.device) -> None:
    """Go from the user's data to a finished run, in the folder that `writer` has claimed."""
    settings = writer.settings

    # 1. Read: list the images and read their labels (inputs.py).
    splits = on_first(lambda: read_splits(given, writer))
    sources = on_first(lambda: source_fields(splits, writer))
    methods.check_labels(settings, [attribute.labels for attribute in splits.attributes])
    class_names.check_settings(settings)
    listed = on_first(splits.fingerprint)
    on_first(lambda: writer.note_input(listed))

    # 2. Embed: pass every image through the backbone once (embedding.py).
    earlier, start = on_first(lambda: earlier_fit(listed, writer)), time.monotonic()
    first_pass = embed_splits(splits, settings, device, earlier)
    seconds = time.monotonic() - start

    # 3. Attach: add class edits, votes and review decisions to the readable images (attaching.py).
    data = attach(splits, first_pass.by_split)

    # All input is now known. If it is that of the finished run, that run stands (fingerprints.py).
    reading = reading_for_rules(settings, data.history)
    names_model = class_names.choose_model(data.splits, reading, first_pass.full, device)
    fingerprint = Fingerprint.of(listed, data, first_pass.full)
    if on_first(lambda: keep_if_current(fingerprint.of_run(names_model), data, sources, writer)):
        return
    on_first(lambda: writer.note_input(fingerprint.training))

    def before_another_pass(so_far: Features) -> None:
        on_first(lambda: write_provisional(so_far, seconds, sources, writer, device))

    # 4. Refine: find copies, embed doubtful images at full size, read class names (refining.py).
    features = refine(data, first_pass, names_model, reading, device, before_another_pass)
    features = with_rules(features)

    # 5. Fit: train with the chosen method, and judge every label (training.py).
    problem = problem_of(features, settings, device, writer.checkpoint)
    trained = methods.train(problem)

    def finish() -> None:
        fitted = judge_attributes(features, problem, trained)

        # 6. Evaluate: judge the held-out splits, and compute tables and figures (results.py).
        origin = sources | {"fingerprint": fingerprint.of_run(features.names_model)}
        outcome = evaluate_run(features, fitted, origin, settings, device)

        # 7. Write: render the report, and put the new run in place of the old (writing.py).
        write_run(outcome, features, writer)

    on_first(finish)

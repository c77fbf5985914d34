"""The main job. The data pass down it once: splits, features, a trained model, verdicts, a run.

Under torchrun, every process embeds and trains. `on_first` marks what the first does alone.
"""

import torch

from labelsift import methods
from labelsift.engine.distributed import on_first
from labelsift.pipeline.embedding import embed_splits
from labelsift.pipeline.inputs import Given, read_splits
from labelsift.pipeline.results import keep_if_current, source_fields, write_run
from labelsift.pipeline.training import judge_attributes, problem_of
from labelsift.runs.writing import RunWriter


def fit_run(given: Given, writer: RunWriter, device: torch.device) -> None:
    """Go from the user's data to a finished run, in the folder that `writer` has claimed."""
    # 1. List the images and read their labels (inputs.py).
    splits = on_first(lambda: read_splits(given, writer))
    settings = writer.settings
    sources = on_first(lambda: source_fields(splits, writer))
    methods.check_labels(settings, [attribute.labels for attribute in splits.attributes])
    on_first(lambda: writer.note_input(splits.fingerprint()))

    # 2. Embed the images, find copies, and read the class names (embedding.py).
    features = embed_splits(splits, settings, device)
    if on_first(lambda: keep_if_current(features, sources, writer)):
        return
    on_first(lambda: writer.note_input(features.training_fingerprint))

    # 3. Train with the chosen method (training.py).
    problem = problem_of(features, settings, device, writer.checkpoint)
    trained = methods.train(problem)

    # 4. Judge every label, and write the tables, the report and the model (results.py).
    def finish() -> None:
        fitted = judge_attributes(features, problem, trained)
        write_run(features, fitted, sources, writer, device)

    on_first(finish)

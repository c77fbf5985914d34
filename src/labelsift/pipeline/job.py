"""The main job: data set, features, one result for each attribute, run.

Under torchrun, every process embeds and trains, and the first alone does the rest.
"""

import torch

from labelsift import methods
from labelsift.engine.distributed import on_first
from labelsift.pipeline.embedding import embed_splits
from labelsift.pipeline.inputs import Splits
from labelsift.pipeline.results import keep_if_current, source_fields, write_run
from labelsift.pipeline.training import judge, train_network
from labelsift.runs.writing import RunWriter


def fit_splits(splits: Splits, writer: RunWriter, device: torch.device) -> None:
    """Go from a data set to a run, in the folder that `writer` has claimed."""
    settings = writer.settings
    methods.check_labels(settings, [attribute.labels for attribute in splits.attributes])
    on_first(lambda: writer.note_input(splits.fingerprint()))

    sources = source_fields(splits, writer)

    features = embed_splits(splits, settings, device)
    if on_first(lambda: keep_if_current(features, sources, writer)):
        return
    on_first(lambda: writer.note_input(features.training_fingerprint))

    trained = train_network(features, settings, device, writer.checkpoint)
    on_first(
        lambda: write_run(features, judge(features, trained, settings), sources, writer, device)
    )

"""A network's features from before it has memorised the labels, which the audit then judges."""

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from labelsift.engine import distributed
from labelsift.engine.job import Job
from labelsift.engine.learner import Learner
from labelsift.errors import LabelsiftError
from labelsift.files import write_atomically

# From scratch, earlier features are so weak that hard images pass for wrong labels and outsiders.
# Later ones vouch for the labels that the network has learned.
SHARE_OF_RUN = 0.5


class EarlyFeatures:
    """Those of the pretrained backbone, or those halfway through training from scratch.

    The latter are kept in a file beside the checkpoint, so that a resumed run has them too.
    """

    def __init__(self, job: Job, pretrained: np.ndarray | None) -> None:
        self._pretrained = job.inputs if isinstance(job.inputs, np.ndarray) else pretrained
        self._epoch = job.plan.length(SHARE_OF_RUN)
        self._file = job.checkpoint.with_name(f"early-features-{job.checkpoint.name}")

    def record(self, epoch: int, learner: Learner) -> None:
        """Store the features, if this is their epoch. The engine calls it before a checkpoint."""
        if epoch == self._epoch and self._pretrained is None:
            features = learner.snapshots[0].features().cpu().numpy()
            if distributed.rank() == 0:
                write_atomically(self._file, save({"features": features}))

    def load(self) -> np.ndarray:
        return distributed.on_first(self._read) if self._pretrained is None else self._pretrained

    def _read(self) -> np.ndarray:
        try:
            return load_file(self._file)["features"]
        except (OSError, SafetensorError) as error:
            raise LabelsiftError(
                f"{self._file} is missing or damaged. Delete its folder to start again."
            ) from error

"""A network's features from before it has memorised the labels, which the audit then judges."""

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from labelsift.config.modes import MODES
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

    They are kept in a file beside the checkpoint, so that a resumed run has them too.
    """

    def __init__(self, job: Job) -> None:
        self._inputs = job.inputs
        self._epoch = 0 if MODES[job.settings.mode].pretrained else job.plan.length(SHARE_OF_RUN)
        self._file = job.checkpoint.with_name(f"early-features-{job.checkpoint.name}")

    def record(self, epoch: int, learner: Learner) -> None:
        """Store the features, if this is their epoch. The engine calls it before a checkpoint."""
        if epoch == self._epoch and not isinstance(self._inputs, np.ndarray):
            features = learner.snapshots[0].features().cpu().numpy()
            if distributed.rank() == 0:
                write_atomically(self._file, save({"features": features}))

    def load(self) -> np.ndarray:
        if isinstance(self._inputs, np.ndarray):  # the frozen backbone's
            return self._inputs
        return distributed.on_first(self._read)

    def _read(self) -> np.ndarray:
        try:
            return load_file(self._file)["features"]
        except (OSError, SafetensorError) as error:
            raise LabelsiftError(
                f"{self._file} is missing or damaged. Delete its folder to start again."
            ) from error

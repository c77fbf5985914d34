"""The audit and the search for copies give the same on a GPU as on the CPU."""

import numpy as np
import pytest
import torch
from made_up_features import classes_of, flipped_evenly

from labelsift.audit import audit
from labelsift.audit.config import Config
from labelsift.audit.records import Labels
from labelsift.structure.neighbours import nearest

pytestmark = pytest.mark.device

NEEDS_GPU = pytest.mark.skipif(not torch.accelerator.is_available(), reason="There is no GPU.")
# A CPU with a number takes the path of a GPU, through PyTorch.
DEVICES = [
    torch.device("cpu", 0),
    pytest.param(torch.accelerator.current_accelerator(), marks=NEEDS_GPU),
]
X, TRUE = classes_of([100] * 4, distance=4)


@pytest.mark.parametrize("device", DEVICES, ids=["cpu", "gpu"])
def test_verdicts(device):
    labels = Labels.plain(flipped_evenly(TRUE, 0.2), 4)
    config = Config(regression_rows=300, regression_rows_per_class=10)
    on_device, on_cpu = (
        audit(X, labels, config=config, device=device),
        audit(X, labels, config=config),
    )
    np.testing.assert_allclose(
        on_device.verdicts.probabilities, on_cpu.verdicts.probabilities, atol=0.02
    )


@pytest.mark.parametrize("device", DEVICES, ids=["cpu", "gpu"])
def test_nearest_neighbours(device):
    queries, directions = np.arange(0, len(X), 7), X / np.linalg.norm(X, axis=1, keepdims=True)
    expected = np.argsort(-directions[queries] @ directions.T)[:, 1:4]
    assert nearest(X, queries, 3, device).tolist() == expected.tolist()

import numpy as np
import torch

from labelsift.bench.scores import on_test
from labelsift.bench.task import Part


def test_a_lost_class_shows_in_the_balanced_accuracy_and_the_lowest_recall():
    true, predicted = np.array([0, 0, 0, 0, 1, 1, 2, -1]), [0, 0, 0, 0, 1, 0, 0, 2]
    scores = on_test([torch.eye(3)[predicted]], Part(None, [], true[:, None]))
    assert (scores["accuracy"], scores["balanced"], scores["lowest_recall"]) == (71.43, [50], [0])

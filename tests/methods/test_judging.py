from dataclasses import replace

import numpy as np
import pytest
import torch
from made_up_features import classes_of, flipped_evenly
from toy_training import CPU, blobs, fit, pictures

from labelsift import methods, metrics
from labelsift.audit import audit
from labelsift.audit.records import CLEAN, OUT_OF_SET, Labels
from labelsift.config import Settings
from labelsift.errors import LabelsiftError

TINY = {"mode": "scratch", "backbone": "conv6-narrow", "image_size": 8, "epochs": 4}


def overstatement(verdicts, wrong):
    flagged = verdicts.kinds != CLEAN
    stated = metrics.stated_precision(verdicts.probabilities[:, CLEAN], flagged)
    return stated - metrics.precision(wrong, flagged)


@pytest.mark.parametrize("method", ["a2nl", "iterative"])
def test_a_user_gets_honest_probabilities_where_the_detector_overstates(method, tmp_path):
    features, true = classes_of([100] * 4, distance=2.5)
    given, settings = flipped_evenly(true, 0.2), Settings(method=method, epochs=4)
    problem = methods.Problem(features, [Labels.plain(given, 4)], settings, CPU, tmp_path / "state")
    trained = methods.train(problem)
    verdicts = methods.judge(problem, trained, 0).verdicts
    (detected,) = trained.verdicts
    assert overstatement(verdicts, given != true) < 0.15 < overstatement(detected, given != true)
    default = audit(features, problem.labels[0]).verdicts
    np.testing.assert_array_equal(verdicts.probabilities, default.probabilities)
    assert (verdicts.kinds == OUT_OF_SET).mean() < 0.01 < (detected.kinds == OUT_OF_SET).mean()


def test_memorised_labels_are_flagged_and_the_classifier_reads_the_final_features(tmp_path):
    data = blobs(outsiders=0)
    problem = methods.Problem(data.x, [data.labels], Settings(), CPU, tmp_path / "state")
    memorised = data.x[:, 4:] + 20 * np.eye(20, dtype=np.float32)[data.labels.given]
    result = methods.judge(problem, replace(methods.train(problem), features=memorised), 0)
    np.testing.assert_array_equal(result.verdicts.kinds != CLEAN, data.noisy)
    predicted = result.head(torch.from_numpy(memorised))[0].argmax(1)
    np.testing.assert_array_equal(predicted, data.labels.given)


def test_the_features_from_halfway_through_training_survive_a_resumption(tmp_path):
    *images, labels = pictures(tmp_path)
    by_epoch = {}

    def stop_after_three(epoch, learner):
        by_epoch[epoch] = learner.snapshots[0].features().numpy()
        if epoch == 3:
            raise KeyboardInterrupt

    arguments, options = (images, labels, tmp_path / "state"), TINY | {"method": "cross-entropy"}
    with pytest.raises(KeyboardInterrupt):
        fit(*arguments, stop_after_three, **options)
    np.testing.assert_array_equal(fit(*arguments, **options)[1].early_features, by_epoch[2])
    (tmp_path / "early-features-state").unlink()
    with pytest.raises(LabelsiftError, match="missing or damaged"):
        fit(*arguments, **options)

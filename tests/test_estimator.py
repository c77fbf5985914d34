import numpy as np
import pytest
from made_up_features import classes_of, flipped_evenly
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from labelsift import SiftClassifier


@pytest.mark.filterwarnings("ignore:.*rows are unjudged")
@parametrize_with_checks([SiftClassifier()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_in_a_pipeline_it_finds_flipped_digits_and_beats_plain_training():
    x, digit = load_digits(return_X_y=True)
    rng, names = np.random.default_rng(0), np.array(list("abcdefghij"))
    flipped = rng.random(1000) < 0.3
    given = names[np.where(flipped, (digit[:1000] + rng.integers(1, 10, 1000)) % 10, digit[:1000])]
    sift, plain = (
        make_pipeline(MinMaxScaler(), model).fit(x[:1000], given)
        for model in (SiftClassifier(), LogisticRegression(max_iter=500))
    )
    test = x[1000:], names[digit[1000:]]
    assert sift.score(*test) > plain.score(*test) + 0.03
    assert ((sift[-1].verdicts_ != "clean") == flipped).mean() > 0.97
    assert (sift[-1].suggested_labels_ == names[digit[:1000]]).mean() > 0.97


def test_half_precision_features_are_read_from_a_file(tmp_path):
    x, true = classes_of([50] * 3)
    given, file = flipped_evenly(true, 0.2), tmp_path / "features.npy"
    np.save(file, (1000 * x).astype(np.float16))  # their sums and squares overflow float16
    mapped = np.load(file, mmap_mode="r")
    fits = [
        SiftClassifier().fit(features, given, trusted=(given == true) & (true == 0))
        for features in (mapped, mapped.astype(np.float32))
    ]
    np.testing.assert_allclose(fits[0].verdict_proba_, fits[1].verdict_proba_, atol=1e-3)
    assert fits[0].score(mapped, true) > 0.97


def test_groups_and_trusted_rows():
    y = np.arange(120) % 3
    x = np.random.default_rng(0).normal(size=(120, 8)) + 6 * np.eye(8)[y]

    def flagged(model):
        return np.flatnonzero(model.verdicts_ != "clean").tolist()

    y[:2] = 2
    assert flagged(SiftClassifier().fit(x, y)) == [0, 1]
    # Trusting row 0 is evidence for labels like its own, so more rows are flipped to outweigh it.
    y[[3, 4, 6, 7]] = 2
    model = SiftClassifier().fit(x, y, trusted=np.arange(120) == 0)
    assert flagged(model) == [1, 3, 4, 6, 7]
    assert model.predict_out_of_set(np.r_[x[5:6], 9 * np.eye(8)[7:]]).round().tolist() == [0, 1]
    senders = np.where(y == 1, "one sender", None)
    with pytest.warns(UserWarning, match="37 of 120 rows are unjudged"):
        model = SiftClassifier().fit(x, y, groups=senders)
    assert model.too_small_.tolist() == [1]
    assert (model.judged_ == (y != 1)).all()
    with pytest.raises(ValueError, match="boolean mask"):
        SiftClassifier().fit(x, y, trusted=y)

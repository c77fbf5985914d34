"""Data, features and images that are already in memory."""

import pickle

import numpy as np
import pandas as pd
import pytest
from colour_images import COLOURS, FLIPPED, flags
from PIL import Image

import labelsift
from labelsift import LabelsiftError


@pytest.fixture
def frame(shared_colours):
    files = sorted(shared_colours.rglob("*.png"))
    table = pd.DataFrame({"file": map(str, files), "label": [file.parent.name for file in files]})
    return table.sample(frac=1, random_state=0)


def colours_of(frame):
    return np.array([np.asarray(Image.open(file)).mean((0, 1)) for file in frame["file"]])


def test_own_features_give_a_whole_run_that_predicts_and_checks_from_features(frame, tmp_path):
    x = colours_of(frame)
    run = labelsift.fit(frame, tmp_path / "run", features=x)
    assert flags(run.samples) == FLIPPED
    first = frame["file"].str.endswith(run.samples["path"][0]).to_numpy()
    np.testing.assert_allclose(run.features[0], x[first][0], rtol=1e-6)
    assert list(run.predict(features=[np.add(COLOURS["red"], 50)])["prediction"]) == ["red"]
    assert flags(run.check(frame, features=x)) == FLIPPED
    for needs_backbone in (
        lambda: run.predict(frame["file"].iloc[0]),
        lambda: run.export(tmp_path / "a.onnx", format="onnx"),
    ):
        with pytest.raises(LabelsiftError, match="no backbone"):
            needs_backbone()


def test_our_probabilities_go_back_in_as_pred_probs(shared_run, shared_colours, tmp_path):
    samples, probabilities = shared_run.samples, shared_run.probabilities
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    assert list(probabilities.idxmax(axis=1)) == list(samples["suggested_label"])
    table = samples[["path", "label"]]
    for number, given in enumerate((probabilities.to_numpy(), probabilities.iloc[:, ::-1])):
        run = labelsift.fit(shared_colours, tmp_path / str(number), labels=table, pred_probs=given)
        assert flags(run.samples) == FLIPPED


def test_a_hugging_face_dataset_brings_its_class_names_and_test_split(frame, tmp_path):
    import datasets

    names = list(COLOURS)[::-1]
    columns = {"img": list(frame["file"]), "colour": list(map(names.index, frame["label"]))}
    kinds = datasets.Features(img=datasets.Image(), colour=datasets.ClassLabel(names=names))
    whole = datasets.Dataset.from_dict(columns).cast(kinds)
    both = datasets.DatasetDict(train=whole, test=whole.select(range(9)))
    run = labelsift.fit(both, tmp_path / "run", backbone="pixels")
    assert run.classes == {"colour": sorted(names)}
    assert sorted(flags(run.samples).values()) == sorted(FLIPPED.values())
    assert list(run.test_samples.sort_values("path")["label"]) == list(frame["label"][:9])
    assert len(run.check(whole)) == len(frame)


@pytest.mark.parametrize("kind", ["frame", "pairs"])
def test_the_test_set_may_be_whatever_the_data_may_be(kind, frame, shared_colours, tmp_path):
    test = frame[:7]
    if kind == "pairs":
        test = [(Image.open(file), label) for file, label in test.to_numpy()]
    run = labelsift.fit(shared_colours, tmp_path / "run", test=test, backbone="pixels")
    run.export(tmp_path / "out", format="folder", with_test=True)
    assert len(list(tmp_path.glob("out/test/*/*"))) == 7


def test_images_in_memory_are_classified_as_their_files_are(run, shared_colours):
    file = shared_colours / "red/0.png"
    expected, image = run.predict(file).drop(columns="path"), Image.open(file)
    (run.path / "tables/skipped.parquet").unlink()
    for given in (image, np.asarray(image), file.read_bytes(), [image], np.asarray(image)[None]):
        pd.testing.assert_frame_equal(run.predict(given).drop(columns="path"), expected)
    assert pickle.loads(pickle.dumps(run)).path == run.path


def test_a_kept_model_follows_a_new_fit(run, colours):
    run.predict(colours / "red/0.png")
    (colours / "red").rename(colours / "unknown")
    labelsift.fit(colours, run.path, backbone="pixels")
    images = [Image.open(colours / "unknown/0.png"), Image.new("RGB", (9, 9), "magenta")]
    predictions = run.predict(images, allow_unknown=True)
    assert predictions[["prediction", "is_unknown"]].values.tolist() == [
        ["unknown", False],
        ["unknown", True],
    ]


def test_a_run_shows_itself_and_its_images(run):
    assert "3 mislabeled" in run._repr_html_()
    page = run.show(label="green", verdict="flagged")._repr_html_()
    assert page.count("<img") == 1 and "green/was-red.png" in page
    for rows in (run.samples[5:7], [5, 6], list(run.samples["path"][5:7])):
        assert list(run.show(rows).samples["path"]) == list(run.samples["path"][5:7])


@pytest.mark.parametrize(
    "call",
    [
        "fit(5, out)",
        "fit({'a': 1}, out)",
        "fit(None, out)",
        "fit(data, None)",
        "fit(data, out, labels=5)",
        "fit(data, out, trusted=[1])",
        "fit(data, out, test=5)",
        "fit(data, out, config=5)",
        "fit(data, out, describe={'a': 'b'})",
        "fit(data, out, features=[[1.0]])",
        "fit(frame, out, features=[[1.0]])",
        "fit(frame, out, features='abc')",
        "fit(frame, out, features=np.full((len(frame), 2), np.nan))",
        "fit(frame, out, pred_probs=np.ones((len(frame), 4)))",
        "load(5)",
        "run.predict(5)",
        "run.predict([None])",
        "run.predict(b'text')",
        "run.predict(data, top_k='a')",
        "run.predict()",
        "run.check(5)",
        "run.show(label='elk')",
        "run.show([10**6])",
        "run.export(5, format='csv')",
        "run.export(out, format='csv', min_confidence='a')",
    ],
)
def test_a_wrong_type_gets_our_error(call, shared_run, shared_colours, frame, tmp_path):
    names = {"run": shared_run, "data": shared_colours, "frame": frame, "out": tmp_path / "out"}
    with pytest.raises(LabelsiftError):
        eval(call, {"fit": labelsift.fit, "load": labelsift.load, "np": np, **names})

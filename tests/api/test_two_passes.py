"""Two passes, with a tiny DINOv2 of random weights: 28 px in full, and 14 px as the small view.

A colour shows at both sizes. Stripes of one pixel are averaged away in the small view.
"""

import json
import shutil
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from colour_images import contents, flags
from PIL import Image

import labelsift
from labelsift import progress
from labelsift.audit import views
from labelsift.audit.rounds import Rounds
from labelsift.audit.views import Alignment
from labelsift.engine.embedder import Embedder
from labelsift.inference import small_view
from labelsift.pipeline import provisional, relating, remembering, tables, two_passes
from labelsift.review.app import create_app

FULL, SMALL = 28, 14
STRIPES = np.tile([45, -45], (FULL, FULL // 2))[..., None]
RED, GREEN, BLUE = 60 + 100 * np.eye(3)
LOOKS = {"red": RED, "green": GREEN, "wide": BLUE + STRIPES, "tall": BLUE + STRIPES.swapaxes(0, 1)}
FLIPPED = {"red/was-green.png": "green", "green/was-red.png": "red", "wide/was-tall.png": "tall"}
SIZES = {"red": 130, "green": 130, "wide": 30, "tall": 30}


def write(folder, sizes, flipped=(), seed=0):
    rng = np.random.default_rng(seed)
    true = {f"{name}/{n}.png": name for name, size in sizes.items() for n in range(size)}
    for path, name in (true | dict(flipped)).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        pixels = LOOKS[name] + rng.normal(0, 4, (FULL, FULL, 3)) + rng.normal(0, 6, 3)
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / path)
    return folder


@pytest.fixture(scope="module")
def fit(tmp_path_factory):
    """`labelsift.fit` with the tiny backbone, where 200 images are enough for two passes."""
    from transformers import Dinov2Config, Dinov2Model

    folder, sizes = tmp_path_factory.mktemp("dinov2"), {"image_size": FULL, "patch_size": 2}
    layers = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    torch.manual_seed(0)
    Dinov2Model(Dinov2Config(**sizes, **layers, initializer_range=0.1)).save_pretrained(folder)
    steps = {"size": {"height": FULL, "width": FULL}, "resample": 4, "do_center_crop": False}
    steps |= {"image_processor_type": "BitImageProcessor"}
    (folder / "preprocessor_config.json").write_text(json.dumps(steps))
    options = {"backbone": str(folder), "precision": "float32", "progress": False}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(two_passes, "TRIAL_IMAGES", 100)
        patch.setattr(two_passes, "SAMPLED", 40)
        yield lambda *arguments, **more: labelsift.fit(*arguments, **options | more)


def record_embedding(patch):
    """Return, by image size, the paths that will have been embedded."""
    embedded, alone = {FULL: set(), SMALL: set()}, Embedder.alone

    def recording(self, store, paths, *rest):
        embedded[self.preprocessing.size].update(paths)
        return alone(self, store, paths, *rest)

    patch.setattr(Embedder, "alone", recording)
    return embedded


@pytest.fixture
def embedded(monkeypatch):
    return record_embedding(monkeypatch)


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    folder = tmp_path_factory.mktemp("task")
    write(folder / "train", SIZES, FLIPPED)
    write(folder / "test", dict.fromkeys(LOOKS, 10), seed=1)
    shutil.copy(folder / "train/red/0.png", folder / "test/red/leaked.png")
    (folder / "train/red/broken.png").write_bytes(b"no image")
    return folder


@pytest.fixture(scope="module")
def fitted(fit, task):
    with pytest.MonkeyPatch.context() as patch:
        embedded = record_embedding(patch)
        return fit(task / "train", task / "run", test=task / "test"), embedded


def test_only_what_the_small_view_leaves_open_is_seen_in_full(fitted):
    run, embedded = fitted
    assert flags(run.samples) == FLIPPED
    assert run.skipped["path"].tolist() == ["red/broken.png"]
    striped = {path for path in run.samples["path"] if path.startswith(("wide", "tall"))}
    assert striped <= embedded[FULL]
    assert len(embedded[FULL] - striped) < 60
    assert run.test_samples.query("leaked")["path"].tolist() == ["red/leaked.png"]


def test_the_estimated_features_are_close_to_those_of_one_pass(fit, task, fitted, embedded):
    whole = fit(task / "train", task / "whole", image_size=FULL)
    assert not embedded[SMALL]
    assert flags(whole.samples) == FLIPPED
    ours, theirs = (
        pd.DataFrame(run.features, run.samples["path"]).sort_index() for run in (fitted[0], whole)
    )
    assert np.square(ours - theirs).to_numpy().mean() < 0.01 * theirs.var().mean()


def test_new_images_get_one_answer_by_every_way(fitted, task):
    run = labelsift.load(fitted[0].path)
    tested = run.test_samples.set_index("path").sort_index()
    assert (tested["prediction"] == tested["label"]).all()
    files = [task / "test" / path for path in tested.index]
    from_folder = run.predict(task / "test", progress=False)
    in_memory = run.predict([Image.open(file) for file in files], progress=False)
    for table in (from_folder, in_memory):
        assert table["prediction"].tolist() == tested["prediction"].tolist()
        np.testing.assert_allclose(table["confidence"], tested["confidence"], atol=1e-3)
    assert run.predict(files[-1], progress=False)["prediction"].tolist() == ["wide"]


def test_predict_looks_again_where_the_class_or_membership_is_open(
    fitted, task, embedded, monkeypatch
):
    run, images = labelsift.load(fitted[0].path), task / "test"
    with monkeypatch.context() as patch:
        patch.setattr(small_view, "doubtful_predictions", lambda _, outside: outside > 1)
        first_pass = run.predict(images, progress=False).set_index("path")
    assert not embedded[FULL]
    # These images are so alike that each is about as novel as the most novel. So the limit is moved
    # into their midst, where each half of the rule alone chooses some, and some are left.
    outside, open_class = first_pass["p_out_of_set"], first_pass["confidence"] < 0.97
    doubts = np.minimum(outside, 1 - outside)
    ranked = np.sort(doubts[~open_class])
    limit = ranked[np.diff(ranked).argmax() :][:2].mean()
    monkeypatch.setattr(views, "MOST_DOUBT", limit)
    cases = set(zip(open_class, doubts > limit, strict=True))
    assert cases >= {(True, False), (False, True), (False, False)}

    table = run.predict(images, progress=False)
    assert embedded[FULL] == set(first_pass.index[open_class | (doubts > limit)])
    assert table["prediction"].tolist() == [Path(path).parent.name for path in table["path"]]


def test_the_limits_for_a_second_look_are_those_of_the_manual():
    confidence = np.array([0.96, 0.98, 0.98, 0.98, 0.98])
    outside = np.array([0, 0.19, 0.21, 0.79, 0.81])
    doubtful = views.doubtful_predictions(confidence, outside)
    assert doubtful.tolist() == [True, False, True, True, False]


def test_the_onnx_model_takes_the_full_size_and_agrees_with_predict_there(
    fitted, task, tmp_path, embedded
):
    run, file = labelsift.load(fitted[0].path), tmp_path / "model.onnx"
    run.export(file, format="onnx", progress=False)
    session = onnxruntime.InferenceSession(file)
    described = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    assert described["preprocessing"]["size"] == FULL
    expected = run.predict(task / "test", progress=False)
    pixels = np.array([Image.open(task / "test" / path) for path in expected["path"]])
    probabilities, _ = session.run(None, {"image": pixels.transpose(0, 3, 1, 2)})
    classes = np.array(described["classes"]["label"])
    assert list(classes[probabilities.argmax(1)]) == list(expected["prediction"])
    in_full = expected["path"].isin(embedded[FULL]).to_numpy()
    assert in_full.sum() >= 20
    np.testing.assert_allclose(
        probabilities.max(1)[in_full], expected["confidence"][in_full], atol=1e-3
    )


def test_an_unchanged_fit_runs_no_audit(fit, fitted, task, tmp_path, monkeypatch):
    out = shutil.copytree(fitted[0].path, tmp_path / "run")
    before = contents(out)
    monkeypatch.setenv("LABELSIFT_CACHE", str(tmp_path / "empty"))
    monkeypatch.delattr(Rounds, "__init__")  # every audit begins there
    fit(task / "train", out, test=task / "test")
    assert contents(out) == before


def test_a_fit_after_a_review_repeats_only_what_decisions_can_change(
    fit, fitted, task, tmp_path, monkeypatch
):
    decision = pd.DataFrame({"path": ["red/1.png"], "label": ["red"]})

    def refit(name):
        labelsift.load(shutil.copytree(fitted[0].path, tmp_path / name)).decide(decision)
        return fit(task / "train", tmp_path / name, test=task / "test")

    with monkeypatch.context() as patch:
        for module, work in (
            (two_passes, "audit"),
            (relating, "relations_of"),
            (tables, "feature_map"),
        ):
            patch.delattr(module, work)
        from_cache = refit("remembering")
    monkeypatch.setattr(remembering, "_source_digest", lambda: "another version")
    afresh = refit("afresh")
    assert (flags(afresh.samples), afresh.figures["label"]["trusted"]) == (FLIPPED, 1)
    for table in ("samples", "test_samples"):
        pd.testing.assert_frame_equal(getattr(from_cache, table), getattr(afresh, table))


def test_check_finds_a_wrong_label_that_only_the_full_size_shows(fitted, tmp_path):
    flipped = {"tall/was-wide.png": "wide", "green/was-red.png": "red"}
    batch = write(tmp_path, dict.fromkeys(LOOKS, 10), flipped, seed=2)
    assert flags(fitted[0].check(batch, progress=False)) == flipped


def test_a_small_view_that_shows_nothing_is_dropped_after_a_sample(fit, tmp_path, embedded):
    flipped = {"wide/was-tall.png": "tall"}
    # The common class is so common that the small view would be right about nine in ten.
    run = fit(write(tmp_path / "photos", {"wide": 270, "tall": 30}, flipped), tmp_path / "run")
    assert flags(run.samples) == flipped
    assert (len(embedded[SMALL]), len(embedded[FULL])) == (100, 301)


def test_a_small_view_that_is_sure_and_wrong_is_found_out(fit, tmp_path, embedded, monkeypatch):
    """Small, some true members of a class look just like another, as a fine defect would."""
    monkeypatch.setattr(views, "LEAST_DOUBT", views.MOST_DOUBT)  # so that their flags count as sure
    monkeypatch.setitem(LOOKS, "striped", RED + STRIPES)
    true_greens = {f"green/striped-{n}.png": "striped" for n in range(20)}
    train = write(tmp_path / "train", {"red": 150, "green": 150}, true_greens)
    test = write(tmp_path / "test", {"red": 2}, {"green/new.png": "striped"}, seed=1)
    assert set(flags(fit(train, tmp_path / "small", image_size=SMALL).samples)) == set(true_greens)
    run = fit(train, tmp_path / "run", test=test)
    assert flags(run.samples) == {}
    assert set(run.samples["path"]) <= embedded[FULL]
    assert (run.test_samples["prediction"] == run.test_samples["label"]).all()
    assert run.predict(test / "green/new.png", progress=False)["prediction"].tolist() == ["green"]


def test_the_alignment_recovers_a_linear_map_and_keeps_the_spread():
    rng = np.random.default_rng(0)
    small = rng.normal(size=(20_000, 6))
    explained = small @ rng.normal(size=(6, 6)) + 3
    drawn = np.arange(len(small)) < 5000
    np.testing.assert_allclose(Alignment.of(small, explained, drawn)(small), explained, atol=0.3)
    noisy = explained + rng.normal(0, 3, explained.shape)
    estimates = Alignment.of(small, noisy, drawn)(small)
    assert estimates.var(0).sum() == pytest.approx(noisy.var(0).sum(), rel=0.05)


def test_the_time_left_counts_the_second_pass(monkeypatch, capsys):
    clock = iter([0, 20])
    monkeypatch.setattr(progress.time, "monotonic", lambda: next(clock))
    with progress.showing(), progress.track("Embedding", 100, to_follow=150) as advance:
        advance(50)
    monkeypatch.undo()
    assert "50/100, 0:01:20 left" in capsys.readouterr().err


def page_of(run):
    return create_app(run, None).test_client().get("/").text


def test_review_can_begin_on_provisional_verdicts(fit, task, fitted, tmp_path, monkeypatch):
    monkeypatch.setattr(provisional, "LONG_FIRST_PASS", 0)
    second_pass, out = two_passes.TwoPasses.second_pass, tmp_path / "run"

    def after_a_review(*arguments):
        early = labelsift.load(out)
        assert flags(early.samples).items() >= {("red/was-green.png", "green")}
        assert pd.read_csv(out / "samples.csv")["notes"].str.endswith("provisional").all()
        assert "These verdicts are provisional" in (out / "report.html").read_text()
        assert "These verdicts are provisional" in page_of(out)
        with pytest.raises(labelsift.LabelsiftError, match="verdicts are provisional"):
            early.export(tmp_path / "early.csv", format="csv")
        with pytest.raises(labelsift.LabelsiftError, match="verdicts are provisional"):
            early.predict(task / "test")
        early.decide(pd.DataFrame({"path": ["green/was-red.png"], "label": ["red"]}))
        return second_pass(*arguments)

    monkeypatch.setattr(two_passes.TwoPasses, "second_pass", after_a_review)
    run = fit(task / "train", out, test=task / "test")
    assert flags(run.samples) == FLIPPED
    assert run.decisions["path"].tolist() == ["green/was-red.png"]
    assert len(run.history) == 1
    assert (out / "samples.csv").read_bytes() == (fitted[0].path / "samples.csv").read_bytes()
    assert "provisional" not in (out / "report.html").read_text().replace(str(tmp_path), "")
    assert "These verdicts are provisional" not in page_of(out)


def test_a_stopped_fit_goes_on_from_provisional_verdicts_but_never_replaces_final_ones(
    fit, task, fitted, tmp_path, monkeypatch
):
    monkeypatch.setattr(provisional, "LONG_FIRST_PASS", 0)
    final = (fitted[0].path / "samples.csv").read_bytes()

    def stopped(**options):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(two_passes.TwoPasses, "second_pass", Mock(side_effect=KeyboardInterrupt))
            fit(task / "train", tmp_path, test=task / "test", **options)
        return (tmp_path / "samples.csv").read_bytes()

    assert b"provisional" in stopped()
    fit(task / "train", tmp_path, test=task / "test")
    assert (tmp_path / "samples.csv").read_bytes() == final
    assert stopped(overwrite=True) == final

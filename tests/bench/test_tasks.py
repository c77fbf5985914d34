"""What the methods are shown, and how they are scored."""

import shutil

import numpy as np
import pytest
import torch
from sklearn.metrics import precision_score, recall_score, top_k_accuracy_score

from labelsift.bench import scores
from labelsift.bench.experiment import Spec
from labelsift.bench.sources import Sources
from labelsift.bench.task import NoisyTask, Part
from labelsift.data.decode import decode
from labelsift.errors import LabelsiftError

MIXED = Spec(noise={"symmetric": 0.2, "outsider": 0.2, "corruption": 0.2}, outsiders="cifar100")


def make_task(data, spec, outsiders=None, **columns):
    return NoisyTask(Sources(data, "cifar10", outsiders, ["cifar100"], columns), spec, seed=0)


def test_each_image_is_what_its_kind_of_noise_says(data, outsiders):
    task = make_task(data, MIXED, outsiders)
    others = {file.read_bytes() for file in outsiders.glob("cifar100/train/*/*")}
    train, held_out, _ = task.parts(8)
    assert sorted(train.paths + held_out.paths) == task.images.paths
    for path, (label,), noisy in zip(train.paths, train.labels, task.noisy, strict=True):
        content, original = train.store.read(path), (data / path).read_bytes()
        flipped = task.classes["label"][label] != path.split("/")[1]
        painted = np.isin(decode(content), [0, 255]).all(2).mean() > 0.6
        assert flipped + painted + (content in others) == noisy
        assert (content == original) == (flipped or not noisy)
    assert 0.5 < task.noisy.mean() < 0.7


def test_only_the_trusted_share_comes_with_true_classes(data, outsiders):
    task = make_task(data, MIXED, outsiders)
    (plain,), (helped,) = task.labels(0), task.labels(0.5)
    assert set(plain.trusted) == {-1}
    assert np.array_equal(plain.given, task.parts(8)[0].labels[:, 0])
    trusted = helped.trusted >= 0
    kinds = task.noise.kinds[task.rows, 0]
    truth = np.where(np.isin(kinds, ["outsider", "corruption"]), 3, task.true[task.rows, 0])
    assert trusted.mean() == 0.5
    assert np.array_equal(helped.trusted[trusted], truth[trusted])


def test_a_sender_stays_on_one_side_of_both_splits(table_data):
    columns = {"label_columns": ["colour"], "group_column": "sender"}
    task = make_task(table_data, Spec(), labels=table_data / "labels.csv", **columns)
    senders = [{int(path[:-4]) // 4 for path in part.paths} for part in task.parts(8)]
    assert all(senders)
    assert sorted(sender for some in senders for sender in some) == list(range(20))


def test_the_classes_left_over_can_be_the_outsiders(data):
    task = make_task(data, Spec(classes=2, noise={"outsider": 0.5}, outsiders="cifar100"), data)
    pool = set(task.pool.images.labels["label"])
    assert len(pool) == 1
    assert pool | set(task.classes["label"]) == {"red", "green", "blue"}
    assert set(task.test_images.labels["label"]) == set(task.classes["label"])


def test_unreadable_files_are_left_out(data, tmp_path):
    copy = shutil.copytree(data, tmp_path / "copy")
    (copy / "train/red/broken.png").write_text("no image")
    assert make_task(copy, Spec()).identity == make_task(data, Spec()).identity


def test_a_missing_set_is_named_with_how_to_get_it(bench, data, outsiders, tmp_path):
    with pytest.raises(LabelsiftError, match=r"cifar100 is missing.*CIFAR100\('DIR', download"):
        bench("wang-table5", data=data, out=tmp_path)
    with pytest.raises(LabelsiftError, match=r"no folder.*CIFAR10\('DIR', download"):
        bench("wang-table3", data=data / "absent", out=tmp_path)
    result = bench("wang-figure4", data=data, outsiders=outsiders / "svhn", out=tmp_path)
    assert "image-net.org" in result.stderr
    page = (tmp_path / "wang-figure4-smoke.md").read_text("utf-8")
    assert "cifar100 is the folder svhn" in page
    assert "Left out for lack of images: ImageNet32; SVHN" in page


def test_too_few_outsiders_leave_out_their_column_alone(bench, data, outsiders, tmp_path):
    few = shutil.copytree(outsiders, tmp_path / "few")
    for file in few.glob("svhn/train/*/1*.png"):
        file.unlink()
    shutil.rmtree(few / "svhn/train/white")
    options = {"data": data, "outsiders": few, "out": tmp_path / "out"}
    result = bench("wang-figure4", **options)
    assert "SVHN is left out. 24 outsiders are needed and the pool has 18." in result.stderr
    page = (tmp_path / "out/wang-figure4-smoke.md").read_text("utf-8")
    assert "Left out for lack of images: SVHN\n" in page
    with pytest.raises(LabelsiftError, match="24 outsiders are needed"):
        bench("wang-table2", column="SVHN", **options)


def test_scores_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    outputs, labels = random.random((2, 200, 8)), random.integers(8, size=(200, 2))
    outputs[:, :100] += np.eye(8)[labels[:100].T]
    labels[:50, 1] = -1
    tensors, part = list(torch.from_numpy(outputs)), Part(None, [], labels)
    both = scores.on_test(tensors, part)
    right = labels == outputs.argmax(2).T
    assert both["attributes"] == pytest.approx(
        [right[:, 0].mean() * 100, right[50:, 1].mean() * 100], abs=0.01
    )
    assert both["accuracy"] == pytest.approx(100 * right[50:].all(1).mean(), abs=0.01)
    held_out = scores.on_held_out(tensors, part)["held_out"]
    assert held_out == pytest.approx(100 * right.sum() / 350, abs=0.01)
    one = scores.on_test(tensors[:1], Part(None, [], labels[:, :1]))
    assert one["top-5"] == pytest.approx(100 * top_k_accuracy_score(labels[:, 0], outputs[0], k=5))
    flagged, noisy = random.random((2, 200)) < [[0.3], [0.6]]
    expected = {
        "precision": precision_score(noisy, flagged),
        "recall": recall_score(noisy, flagged),
    }
    assert scores.detection(flagged, noisy) == {k: round(100 * v, 2) for k, v in expected.items()}

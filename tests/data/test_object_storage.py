"""Runs on a bucket, against an S3 server on loopback."""

import os
import pickle
import re
import shutil
import uuid
from collections import Counter
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest
import s3fs
from colour_images import COLOURS, COUNT, FLIPPED, contents, flags, write_speckles
from s3_server import ACCESS_KEY, SECRET, S3Server, environment
from typer.testing import CliRunner

import labelsift
from labelsift.cli import app
from labelsift.data import list_images, read_data
from labelsift.data.digests import file_digests
from labelsift.data.remote import bucket as bucket_module
from labelsift.data.remote.urls import local_path
from labelsift.engine.embedder import Embedder
from labelsift.errors import LabelsiftError
from labelsift.models.backbones import resolve
from labelsift.review.app import create_app

BUSY, DENIED = "503 Slow Down", "403 Forbidden"
FEW = [f"{name}/{number}.png" for name in ("cat", "dog") for number in range(5)]


@pytest.fixture(scope="module")
def server():
    server = S3Server(page_size=40)
    settings = environment(server.port) | {"AWS_MAX_ATTEMPTS": "1"}
    with (
        mock.patch.dict(os.environ, settings, clear=True),
        mock.patch.dict("fsspec.config.conf", clear=True),
        mock.patch("s3fs.S3FileSystem.retries", 1),
        mock.patch.object(bucket_module, "PAUSES", (0.01, 0.01)),
    ):
        yield server
    # fsspec keeps its clients. This one would ask this server in place of a later one.
    s3fs.S3FileSystem.clear_instance_cache()


class Bucket:
    def __init__(self, server):
        self.server, self.name = server, uuid.uuid4().hex
        self.url = f"s3://{self.name}"

    def add(self, folder, prefix="photos"):
        self.server.put_folder(self.name, prefix, folder)
        return f"{self.url}/{prefix}"

    def put(self, key, content):
        self.server.backend.put_object(self.name, key, content)

    def delete(self, key):
        self.server.backend.delete_object(self.name, key)

    def objects(self, prefix):
        keys = self.server.backend.buckets[self.name].keys
        return {k.removeprefix(prefix): keys[k].value for k in keys if k.startswith(prefix)}


@pytest.fixture
def bucket(server):
    server.fault, server.requests = lambda method, path: None, []
    return Bucket(server)


def fit(data, out, **options):
    return labelsift.fit(data, out, backbone="pixels", progress=False, **options)


def read_all(url):
    """Return the content of each readable image, and the reason for each other one."""
    images, unreadable = read_data(url)[0], {}
    file_digests(images.store, images.paths, unreadable)
    readable = [path for path in images.paths if path not in unreadable]
    return {path: images.store.read(path) for path in readable}, unreadable | dict(images.skipped)


def test_a_run_on_a_bucket_is_the_run_on_its_folder(
    server, bucket, shared_colours, shared_run, tmp_path
):
    url, out = bucket.add(shared_colours), tmp_path / "run"
    run = fit(url, out)
    pd.testing.assert_frame_equal(run.samples, shared_run.samples)
    assert server.requests.count(("GET", f"/{bucket.name}")) >= 3  # pages
    assert len(server.downloads()) == COUNT
    fit(url, out)
    assert server.downloads() == []

    write_speckles(tmp_path / "new.png", COLOURS["red"], seed=1)
    bucket.put("photos/blue/0.png", (tmp_path / "new.png").read_bytes())
    bucket.delete("photos/blue/1.png")
    run.export(tmp_path / "early.csv", format="csv")
    exported = set(pd.read_csv(tmp_path / "early.csv")["path"])
    assert len(exported) == COUNT - 2 and not exported & {"blue/0.png", "blue/1.png"}
    run = fit(url, out)
    assert flags(run.samples) == FLIPPED | {"blue/0.png": "red"}
    assert len(run.samples) == COUNT - 1
    assert server.downloads() == [f"/{bucket.name}/photos/blue/0.png"]

    stored = b"".join(contents(out).values())
    assert url.encode() in (out / "run.json").read_bytes()
    assert not any(text.encode() in stored for text in (ACCESS_KEY, SECRET, str(local_path(url))))

    shutil.rmtree(local_path(url))  # as on another machine
    review = create_app(out, None).test_client()
    fit_name = re.search(r'"fit": ?"(.+?)"', review.get("/").text)[1]
    assert review.get(f"/images/{fit_name}/5").mimetype == "image/jpeg"
    run.decide(pd.DataFrame({"path": ["red/3.png"], "label": ["blue"]}))
    assert list(run.decisions["path"]) == ["red/3.png"]
    assert set(run.predict(f"{url}/yellow")["prediction"]) == {"yellow"}
    assert list(run.predict([f"{url}/red/0.png"])["prediction"]) == ["red"]


def test_the_commands_take_urls_for_tables_tests_and_exports(
    server, bucket, colours, tmp_path, capsys
):
    def command(*words):
        return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).exit_code

    for name, colour in COLOURS.items():
        for number in range(6, 24):
            (colours / name / f"{number}.png").unlink()
        write_speckles(tmp_path / "test" / name / "t.png", colour, seed=[9, len(name)])
    url, test, out = bucket.add(colours), bucket.add(tmp_path / "test", "test"), tmp_path / "run"
    rows = "".join(f"{url}/{path},{path.split('/')[0]}\n" for path in contents(colours))
    bucket.put("labels.csv", f"path,label\n{rows}".encode())
    labels = f"{bucket.url}/labels.csv"
    options = ("--labels", labels, "--test", test, "--backbone", "pixels")
    assert command("fit", url, "--out", out, *options) == 0
    run = labelsift.load(out)
    assert (len(run.samples), len(run.test_samples)) == (27, 4)
    assert command("check", out, test, "--out", tmp_path / "checked.csv") == 0
    assert len(pd.read_csv(tmp_path / "checked.csv")) == 4

    run.export(tmp_path / "clean", format="folder")
    server.fault = lambda method, path: DENIED if method == "PUT" and "/red/" in path else None
    with pytest.raises(LabelsiftError, match="Cannot write"):
        run.export(f"{bucket.url}/clean", format="folder")
    with pytest.raises(LabelsiftError, match="unfinished export"):
        read_data(f"{bucket.url}/clean")
    server.fault = lambda method, path: None
    assert command("export", out, "--format", "folder", "--out", f"{bucket.url}/clean") == 0
    assert bucket.objects("clean/") == contents(tmp_path / "clean")
    run.export(tmp_path / "tables" / "clean.csv", format="csv")
    run.export(f"{bucket.url}/tables/clean.csv", format="csv")
    assert f"rows to {bucket.url}/tables/clean.csv." in capsys.readouterr().err
    assert bucket.objects("tables/") == contents(tmp_path / "tables")

    before = bucket.objects("")
    for target, more, message in [
        ("clean", {"format": "folder", "overwrite": True}, "not an empty folder"),
        ("photos/clean", {"format": "folder"}, "among the images"),
        ("links", {"format": "folder", "link": True}, "local"),
        ("tables/clean.csv", {"format": "csv"}, "--overwrite"),
        ("labels.csv", {"format": "csv", "overwrite": True}, "input table"),
    ]:
        with pytest.raises(LabelsiftError, match=message):
            run.export(f"{bucket.url}/{target}", **more)
    with pytest.raises(LabelsiftError, match="Only export"):
        run.sample(3, out=f"{bucket.url}/sample.csv")
    with pytest.raises(LabelsiftError, match="Only export"):
        fit(url, f"{bucket.url}/run")
    assert bucket.objects("") == before
    bucket.put("labels.csv", before["labels.csv"].replace(b",red", b",RED"))
    with pytest.raises(LabelsiftError, match=f"{labels} has changed"):
        run.export(tmp_path / "late.csv", format="csv")


@pytest.mark.parametrize("fault", [BUSY, "cut"])
def test_passing_faults_lose_no_image(server, bucket, make, fault):
    folder, tries = make(*FEW), Counter()

    def fail_once(method, path):
        tries[path] += 1
        return fault if path.endswith(".png") and tries[path] == 1 else None

    server.fault = fail_once
    assert read_all(bucket.add(folder)) == (contents(folder), {})
    assert len(server.downloads()) == 2 * len(FEW)


@pytest.mark.parametrize("fault", [BUSY, DENIED])
def test_one_unreadable_object_is_listed(server, bucket, make, fault):
    url = bucket.add(make(*FEW))
    server.fault = lambda method, path: fault if path.endswith("cat/2.png") else None
    readable, unreadable = read_all(url)
    assert len(readable) == len(FEW) - 1
    assert unreadable["cat/2.png"].startswith("cannot be read")


@pytest.mark.parametrize(("fault", "part"), [(BUSY, "/dog/"), (DENIED, ".png")])
def test_an_outage_stops_the_fit_and_the_next_goes_on(server, bucket, make, tmp_path, fault, part):
    url = bucket.add(make(*FEW))
    server.fault = lambda method, path: fault if part in path else None
    with pytest.raises(LabelsiftError, match="run the same command again"):
        fit(url, tmp_path / "run")
    server.fault, server.requests = lambda method, path: None, []
    run = fit(url, tmp_path / "run")
    assert sorted(run.samples["path"]) == FEW
    assert len(server.downloads()) == (5 if part == "/dog/" else 10)


def test_a_change_of_the_same_size_reaches_another_machine(bucket, make, tmp_path, monkeypatch):
    url = bucket.add(make(*FEW))
    for content in (b"one", b"two"):
        bucket.put("photos/cat/0.png", content)
        sent = pickle.dumps(read_data(url)[0].store)
        with monkeypatch.context() as other:
            other.setenv("LABELSIFT_CACHE", str(tmp_path / "other"))
            assert pickle.loads(sent).read("cat/0.png") == content
    assert [file.name for file in (tmp_path / "other").rglob("*.png")] == ["0.png"]


def test_a_machine_without_the_local_folder_stops_the_fit(make, monkeypatch):
    images = read_data(folder := make(*FEW))[0]
    shutil.rmtree(folder)
    monkeypatch.setattr("labelsift.engine.distributed.rank", lambda: 1)
    with pytest.raises(LabelsiftError, match="rank 1 has no folder"):
        Embedder.checking(resolve("pixels", 16).preprocessing).together(images)


def test_keys_that_are_no_file_names(bucket, make, tmp_path):
    folder = make(*FEW, "cat/no extension", "cat/50% ü+*[1].png")
    url, image = bucket.add(folder), (folder / FEW[0]).read_bytes()
    unfit = ["cat//0.png", "dog", f"cat/{'x' * 300}.png"]
    for key in (*unfit, "../up.png", "cat/.hidden.png"):
        bucket.put(f"photos/{key}", image)
    bucket.put("photos/cat/", b"")  # a console's folder
    bucket.put("photos-old/cat/9.png", image)
    readable, unreadable = read_all(url)
    assert readable == contents(folder) == contents(local_path(url))
    assert set(unreadable) == set(unfit)
    assert list(local_path(bucket.url).iterdir()) == [local_path(url)]


def test_shards_in_a_bucket(bucket, make, tmp_path):
    folder = make(*FEW)
    rows = [({"bytes": (folder / p).read_bytes(), "path": None}, p[:3]) for p in FEW]
    (tmp_path / "set").mkdir()
    pd.DataFrame(rows, columns=["image", "label"]).to_parquet(tmp_path / "set" / "train.parquet")
    url = bucket.add(tmp_path / "set")
    for place in (f"{url}/train.parquet", url):
        assert sorted(read_all(place)[0].values()) == sorted(contents(folder).values())


def test_a_file_url_is_read_as_its_folder(make):
    folder = make(*FEW)
    assert read_all(folder.as_uri()) == (contents(folder), {})


def test_a_file_url_is_named_as_it_was_typed(tmp_path):
    with pytest.raises(LabelsiftError, match=re.escape(url := (tmp_path / "absent").as_uri())):
        read_all(url)
    assert local_path(url) == local_path(url.replace("///", "//"))  # as earlier runs recorded it


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("s3://nothing-here/photos", "Cannot open s3://nothing-here/photos"),
        ("s3://key:hunter2@bucket/photos", "password"),
        ("s3://bucket/photos?Signature=hunter2", "query"),
        ("s3://bucket/../photos", "plain URL"),
        ("nonesuch://bucket/photos", "nonesuch"),
    ],
)
def test_bad_urls_are_refused_without_their_secrets(bucket, url, message):
    with pytest.raises(LabelsiftError, match=message) as stop:
        list_images(Path(url))
    assert "hunter2" not in str(stop.value)

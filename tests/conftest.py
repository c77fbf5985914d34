import gc
import os
import shutil

import pytest
from colour_images import write_colours

import labelsift


def pytest_configure():
    # Workers inherit this. With a thread for every core in each, they take twice as long.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    # At the default, the collector keeps walking the million objects that the libraries define.
    gc.set_threshold(50_000)


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LABELSIFT_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def shared_colours(tmp_path_factory):
    return write_colours(tmp_path_factory.mktemp("colours") / "photos")


@pytest.fixture(scope="session")
def shared_run(shared_colours, tmp_path_factory):
    out = tmp_path_factory.mktemp("fitted") / "run"
    return labelsift.fit(shared_colours, out, backbone="pixels", progress=False)


@pytest.fixture
def colours(shared_colours, tmp_path):
    """Class folders that the test may change."""
    return shutil.copytree(shared_colours, tmp_path / "photos")


@pytest.fixture
def run(shared_run, tmp_path):
    """A run on `shared_colours` that the test may change."""
    return labelsift.load(shutil.copytree(shared_run.path, tmp_path / "run"))

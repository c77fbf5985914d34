import io

import pytest
from PIL import Image


@pytest.fixture
def make(tmp_path):
    """Write a tiny picture at each path under a new folder, and return that folder."""

    def write(*paths, root="data"):
        for number, path in enumerate(paths):
            content = io.BytesIO()
            Image.new("RGB", (4, 4), (number % 256, 0, 0)).save(content, "PNG")
            (tmp_path / root / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / root / path).write_bytes(content.getvalue())
        return tmp_path / root

    return write


@pytest.fixture
def table(tmp_path):
    def write(content, name="labels.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.fixture
def labels_of():
    def by_path(dataset):
        (texts,) = dataset.labels.values()
        return dict(zip(dataset.paths, texts, strict=True))

    return by_path

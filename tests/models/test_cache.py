import shutil

import numpy as np
import pytest
from colour_images import COUNT, write_speckles

from labelsift.data import list_images
from labelsift.models.backbones import resolve
from labelsift.models.cache import Cache
from labelsift.models.embedding import embed
from labelsift.models.passes import Pass


@pytest.fixture
def embedded(colours, tmp_path, monkeypatch):
    """Gives each path's features, and how many images went through the network for them."""
    monkeypatch.setenv("LABELSIFT_CACHE", str(tmp_path / "cache"))

    def run(key="model"):
        seen, images = [], list_images(colours)
        network = Pass(lambda x: seen.extend(x) or x.mean((2, 3), np.float32), 8, False)
        steps = resolve("pixels").preprocessing
        embedded = embed(images.store, images.paths, steps, lambda: network, Cache(key))
        return dict(zip(images.paths, embedded.features.tolist(), strict=True)), len(seen)

    return run


def test_only_new_content_is_embedded(embedded, colours):
    first, computed = embedded()
    assert computed == COUNT
    shutil.copy(colours / "red/0.png", colours / "red/copy.png")
    write_speckles(colours / "red/1.png", (0, 0, 0), 5)
    second, computed = embedded()
    assert computed == 1
    assert second["red/copy.png"] == first["red/0.png"]
    assert [path for path in first if first[path] != second[path]] == ["red/1.png"]
    assert embedded("another model")[1] == COUNT


@pytest.mark.parametrize("damage", ["cut", "flipped"])
def test_a_damaged_entry_is_rebuilt(damage, embedded, tmp_path):
    first, _ = embedded()
    (entry,) = (tmp_path / "cache").rglob("*.npz")
    content = bytearray(entry.read_bytes())
    content[len(content) // 2] ^= 0xFF
    entry.write_bytes(content[:100] if damage == "cut" else content)
    assert embedded() == (first, COUNT)
    assert embedded() == (first, 0)

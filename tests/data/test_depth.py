import io
import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image

import labelsift
from labelsift.data.decode import UnreadableImage, decode
from labelsift.data.depth import common_white_level

RAMP = np.linspace(0, 1, 40 * 60).reshape(40, 60)
COLOURS = np.dstack([RAMP, 1 - RAMP, RAMP**2])


def png(values):
    """Write 16-bit colour by the PNG specification, since Pillow cannot."""
    height, width, channels = values.shape
    head = struct.pack(">IIBBBBB", width, height, 16, {1: 0, 2: 4, 3: 2, 4: 6}[channels], 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    chunks = [b"IHDR" + head, b"IDAT" + zlib.compress(rows), b"IEND"]
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


@pytest.mark.parametrize("channels", [2, 3, 4])
def test_twelve_bit_colour_fills_the_range(channels):
    values = np.random.default_rng(0).integers(0, 4096, (9, 9, channels))
    colours = values[..., : 1 if channels == 2 else 3].copy()
    values[..., colours.shape[2] :] = 65535
    expected = np.broadcast_to(colours * 255 / 4095, (9, 9, 3))
    np.testing.assert_allclose(decode(png(values)), expected, atol=0.51)
    assert np.asarray(decode(png(values), rules=1)).max() < 16


def test_a_set_has_one_scale_which_a_hot_pixel_does_not_change(tmp_path):
    for number in range(20):
        values = np.full((64, 64), 1000 if number < 10 else 4000, np.uint16)
        values[0, number] = 65535 if number % 2 else 0
        (folder := tmp_path / "data" / str(values[9, 9])).mkdir(parents=True, exist_ok=True)
        Image.fromarray(values).save(folder / f"{number}.png")
    run = labelsift.fit(tmp_path / "data", tmp_path / "run", backbone="pixels")
    levels = np.median(run.features, axis=1) * 127.5 + 127.5
    np.testing.assert_allclose(levels, run.samples["label"].astype(int) * 255 / 4095, atol=0.6)
    assert list(run.predict(tmp_path / "data/1000/0.png")["prediction"]) == ["1000"]


def tiff(values, **options):
    content = io.BytesIO()
    tifffile.imwrite(content, values, **options)
    return content.getvalue()


def assert_shows(content, shares, white_level=None):
    expected = np.broadcast_to(np.atleast_3d(shares), (*shares.shape[:2], 3))
    np.testing.assert_allclose(decode(content, None, white_level), 255 * expected, atol=1)


@pytest.mark.parametrize("compression", [None, "lzw"])
@pytest.mark.parametrize(
    ("dtype", "white"), [("u1", 255), ("<u2", 4095), (">u2", 65535), ("f4", 1), ("f8", 255)]
)
def test_tiff_in_every_layout(dtype, white, compression):
    grey, colours = ((shares * white).astype(dtype) for shares in (RAMP, COLOURS))
    options = {"compression": compression, "predictor": bool(compression)}
    assert_shows(tiff(grey, photometric="miniswhite", **options), 1 - RAMP)
    assert_shows(tiff(colours, photometric="rgb", **options), COLOURS)
    for photometric in ("rgb", "minisblack"):  # GDAL calls colour of over 8 bits minisblack
        planes = colours.transpose(2, 0, 1)
        content = tiff(planes, photometric=photometric, planarconfig="separate", **options)
        assert_shows(content, COLOURS)


@pytest.mark.parametrize(("kind", "stored"), [("unassalpha", 0.4), ("assocalpha", 0.2)])
def test_a_deep_tiff_keeps_its_transparency_and_orientation(kind, stored):
    values = np.full((2, 3, 4), stored, np.float32)
    values[..., 3], values[0, 0, 3] = 0.5, 0
    content = tiff(values, photometric="rgb", extrasamples=[kind], extratags=[(274, "H", 1, 6)])
    assert_shows(content, np.array([[0.7, 1], [0.7, 0.7], [0.7, 0.7]]), white_level=1)


def test_a_multispectral_tiff_is_refused_by_name():
    content = tiff(np.ones((9, 9, 13), "u2"), photometric="minisblack", planarconfig="contig")
    with pytest.raises(UnreadableImage, match="13 bands"):
        decode(content)


@pytest.mark.parametrize("rows", [np.s_[0, 0], np.s_[:15]], ids=["one pixel", "a border"])
@pytest.mark.parametrize(
    ("dtype", "white", "fill", "tagged"),
    [
        *(("f4", 1, fill, False) for fill in (np.nan, -9999, -3.4e38, 9.97e36, -99)),
        ("i2", 16383, -9999, False),
        ("u2", 4095, 65535, True),
    ],
)
def test_pixels_without_data_are_black_and_change_no_other(dtype, white, fill, tagged, rows):
    values, expected = (RAMP * white).astype(dtype), RAMP.copy()
    values[rows], expected[rows] = fill, 0
    assert_shows(tiff(values, extratags=[(42113, "s", 0, str(fill))] * tagged), expected)


@pytest.mark.parametrize("peak", [1.02, 1.6, 255, 30_000])
def test_one_bright_float_file_does_not_darken_the_set(peak):
    files = [tiff((RAMP * high).astype("f4")) for high in [1] * 9 + [0.1, peak]]
    white = common_white_level(decode(content).info["white_level"] for content in files)
    assert white == pytest.approx(1.6 if peak == 1.6 else 1, rel=0.01)
    assert_shows(files[9], RAMP * 0.1 / white, white)
    assert np.asarray(decode(files[10], None, white)).mean() == pytest.approx(128, abs=3)


@pytest.mark.parametrize("maxval", [4095, 65535])
@pytest.mark.parametrize("mark", ["P2", "P3", "P5", "P6"])
def test_twelve_bit_ppm(mark, maxval):
    shares = (COLOURS if mark in ("P3", "P6") else RAMP) * (0.2 if maxval == 4095 else 1)
    values = (shares * 4095).round().astype(">u2")
    body = values.tobytes() if mark > "P3" else " ".join(map(str, values.ravel())).encode()
    assert_shows(f"{mark}\n# camera\n60 40\n{maxval}\n".encode() + body, shares)


def test_stored_runs_see_their_images_as_they_did():
    overshooting, with_a_hole = (RAMP * 1.02).astype("f4"), RAMP.astype("f4")
    with_a_hole[0, 0] = -9999
    inverted = tiff((RAMP * 65535).astype("u2"), photometric="miniswhite")
    for rules in (1, 2):
        assert decode(tiff(overshooting), rules=rules).info["white_level"] == 255
        assert decode(tiff(with_a_hole), rules=rules).getpixel((1, 0)) == (255, 255, 255)
        assert decode(inverted, rules=rules).getpixel((0, 0)) == (0, 0, 0)

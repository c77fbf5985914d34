import io
import struct
import zlib

import numpy as np
import pillow_heif
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from labelsift.data.decode import UnreadableImage, decode

# Four flat quarters, so that any turn or flip shows and lossy formats stay close.
QUARTERS = np.array([[(200, 30, 30), (30, 200, 30)], [(30, 30, 200), (120, 120, 120)]], np.uint8)
PIXELS = QUARTERS.repeat(32, 0).repeat(48, 1)
RAMP = np.linspace(0, 1, 64 * 96).reshape(64, 96)


def saved(image, kind, **options):
    content = io.BytesIO()
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    if kind == "HEIF":
        pillow_heif.from_pillow(image).save(content, **options)
    else:
        image.save(content, kind, **options)
    return content.getvalue()


def assert_shows(content, expected, tolerance=4):
    image = decode(content)
    assert image.mode == "RGB"
    expected = expected[..., None] if expected.ndim == 2 else expected
    assert image.size == expected.shape[1::-1]
    assert np.abs(np.asarray(image, float) - expected).mean() < tolerance


@pytest.mark.parametrize(
    "kind", ["JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "AVIF", "HEIF", "JPEG2000", "PPM", "TGA"]
)
def test_formats(kind):
    assert_shows(saved(PIXELS, kind), PIXELS)


# How the pixels are stored for each orientation, from the EXIF standard.
STORED = {
    2: PIXELS[:, ::-1],
    3: PIXELS[::-1, ::-1],
    4: PIXELS[::-1],
    5: PIXELS.transpose(1, 0, 2),
    6: np.rot90(PIXELS),
    7: PIXELS[::-1, ::-1].transpose(1, 0, 2),
    8: np.rot90(PIXELS, -1),
}


@pytest.mark.parametrize(
    ("kind", "orientation"),
    [("JPEG", n) for n in STORED] + [(kind, 6) for kind in ("PNG", "WEBP", "TIFF", "AVIF", "HEIF")],
)
def test_pictures_are_turned_upright_once(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    content = saved(STORED[orientation], kind, exif=exif.tobytes())
    assert_shows(content, PIXELS)
    assert_shows(saved(decode(content), "PNG"), PIXELS)


def test_damaged_exif_does_not_cost_the_picture():
    assert_shows(saved(PIXELS, "PNG", exif=b"Exif\0\0nonsense"), PIXELS)


@pytest.mark.parametrize("add", [PngInfo.add_text, PngInfo.add_itxt])
def test_megabytes_of_text_do_not_cost_the_picture(add):
    add(text := PngInfo(), "workflow", "node " * 500_000, zip=True)
    assert_shows(saved(PIXELS, "PNG", pnginfo=text), PIXELS, 0.01)


@pytest.mark.parametrize("kind", ["GIF", "WEBP", "TIFF", "PNG"])
def test_first_frame(kind):
    later = [Image.fromarray(255 - PIXELS)]
    assert_shows(saved(PIXELS, kind, save_all=True, append_images=later), PIXELS)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P", "RGB", "I;16"])
def test_transparency_is_white(mode):
    black = Image.new(mode, (8, 8))
    options = {
        "P": {"transparency": 0},
        "I;16": {"transparency": 0},
        "RGB": {"transparency": (0, 0, 0)},
    }
    assert_shows(saved(black, "PNG", **options.get(mode, {})), np.full((8, 8), 255), 0.01)


def test_half_transparency_is_blended():
    assert_shows(saved(Image.new("RGBA", (8, 8), (0, 0, 0, 128)), "PNG"), np.full((8, 8), 127), 1)


@pytest.mark.parametrize(
    ("stored", "kind", "white"),
    [
        ((RAMP * 65535).astype(np.uint16), "PNG", 255),
        ((RAMP * 65535).astype(">u2"), "TIFF", 255),
        ((RAMP * 32767).astype(np.uint16), "PNG", 127.5),
        ((RAMP * 4095).astype(np.uint16), "TIFF", 255),
        ((RAMP * 3000 - 1000).astype(np.int32), "TIFF", 255),
        (RAMP.astype(np.float32), "TIFF", 255),
        ((RAMP * 200).astype(np.float32), "TIFF", 200),
    ],
)
def test_deep_pictures_are_scaled_not_clipped(stored, kind, white):
    assert_shows(saved(stored, kind), RAMP * white, 1)


@pytest.mark.parametrize(("mode", "kind"), [("CMYK", "JPEG"), ("CMYK", "TIFF"), ("LAB", "TIFF")])
def test_colour_spaces(mode, kind):
    assert_shows(saved(Image.fromarray(PIXELS).convert(mode), kind), PIXELS)


@pytest.mark.parametrize("size", [(1, 1), (2000, 20), (6000, 4000)])
def test_extreme_sizes(size):
    assert decode(saved(Image.new("L", size), "JPEG")).size == size


def test_grey_and_bilevel():
    assert_shows(saved((RAMP * 255).astype(np.uint8), "JPEG"), RAMP * 255)
    assert_shows(saved(RAMP > 0.5, "PNG"), (RAMP > 0.5) * 255, 0.01)


@pytest.mark.parametrize(
    ("side", "size"), [(100, (200, 100)), (101, (400, 200)), (900, (800, 400))]
)
def test_a_jpeg_is_reduced_but_not_below_the_side_asked_for(side, size):
    assert decode(saved(Image.new("RGB", (800, 400)), "JPEG"), side).size == size


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "empty"),
        (b"<!DOCTYPE html><p>Gone</p>", "web page"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 5 5\n", "not an image"),
        (saved(PIXELS, "JPEG")[:-200], "damaged"),
        (saved(PIXELS, "PNG")[:100], "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_broken_files_give_a_reason(content, reason):
    with pytest.raises(UnreadableImage, match=reason):
        decode(content)


def test_too_many_pixels_are_refused_from_the_header():
    png = saved(PIXELS, "PNG")
    header = b"IHDR" + struct.pack(">II", 60_000, 60_000) + png[24:29]
    png = png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
    jpeg = saved(PIXELS, "JPEG")
    size = jpeg.index(b"\xff\xc0") + 5
    jpeg = jpeg[:size] + struct.pack(">HH", 60_000, 60_000) + jpeg[size + 4 :]
    for content in (png, jpeg):
        with pytest.raises(UnreadableImage, match="too many pixels"):
            decode(content)


WHOLE = [saved(PIXELS, kind) for kind in ("JPEG", "PNG", "GIF", "WEBP", "HEIF")]
WHOLE += [saved((RAMP * 4095).astype(np.uint16), kind) for kind in ("TIFF", "PPM")]


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.sampled_from(WHOLE), st.integers(0, 700), st.binary(max_size=4))
def test_any_damage_gives_a_picture_or_a_reason(content, at, patch):
    try:
        assert decode(content[:at] + patch + content[at + 4 :]).mode == "RGB"
    except UnreadableImage as error:
        assert error.reason

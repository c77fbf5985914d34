"""From the bytes of an image file to the picture that a viewer shows."""

import io
import warnings
from contextlib import suppress
from typing import BinaryIO

import pi_heif
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile

from labelsift.data import depth
from labelsift.data.limits import MAX_JPEG_PIXELS, MAX_PIXELS
from labelsift.data.raster import check_pixel_count, read_raster
from labelsift.data.unreadable import UnreadableImage

__all__ = ["UnreadableImage", "decode", "suffix_by_content", "to_rgb"]

# The version of the rules of decoding. A stored run keeps the rules that it was fitted with.
# 2: 16-bit colour is read whole, hot pixels set no scale, and light drawings get a black ground.
# 3: pixels without data set no scale, floats may overshoot theirs, and raster.py reads its files.
RULES = 3
LIGHT_INK = 200  # grey level; a drawing with hardly anything darker would vanish on white

# Listed, because Pillow would hand some other formats (EPS) to an outside program.
_FORMATS = ("PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "JPEG2000", "PPM", "ICO", "TGA")
# By Pillow's name, the formats that are known without an extension. The others have no clear mark.
_SUFFIXES = {
    **{name: f".{name.lower()}" for name in ("PNG", "WEBP", "GIF", "BMP", "AVIF")},
    **{"JPEG": ".jpg", "TIFF": ".tif", "JPEG2000": ".jp2"},
}
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_METADATA = (b"tEXt", b"zTXt", b"iTXt", b"iCCP")
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def decode(
    content: bytes,
    shorter_side: int | None = None,
    white_level: float | None = None,
    rules: int = RULES,
) -> Image.Image:
    """Return the first frame in RGB, upright, and without transparency.

    A JPEG may come back reduced, though never below `shorter_side`. `white_level` is the scale of
    a picture of more than 8 bits. The result's `info` has its "whole_size", and the "white_level"
    that such a picture would choose for itself.
    """
    if not content:
        raise UnreadableImage("empty file")
    try:
        if rules > 2 and (raster := read_raster(content)):
            image, image_white = depth.eight_bits(raster, white_level, rules)
            size, turn = image.size, _UPRIGHT.get(raster.orientation)
        else:
            image, size, low = _loaded(content, shorter_side, rules)
            turn = _turn(image)
            image, image_white = _in_eight_bits(image, low, white_level, rules)
        image = _flattened(image, rules)
    except UnreadableImage:
        raise
    except UnidentifiedImageError:
        raise UnreadableImage(_what_it_is(content)) from None
    except Image.DecompressionBombError as error:
        raise UnreadableImage(f"too many pixels: {error}") from None
    except Exception as error:  # decoders raise nearly every type on damaged input
        raise UnreadableImage(f"damaged image: {' '.join(str(error).split())}") from error
    # A saved copy must not inherit an orientation or a colour profile.
    image.info = {"whole_size": size, "white_level": image_white}
    return image if turn is None else image.transpose(turn)


def suffix_by_content(file: BinaryIO) -> str | None:
    """Return the usual extension of the image in `file`, or None if it holds no image."""
    if _is_heif(file.read(32)):
        return ".heic"
    try:
        with warnings.catch_warnings(action="ignore"):  # about its size, which `decode` checks
            name = Image.open(file, formats=list(_SUFFIXES)).format
    except UnidentifiedImageError:
        return None
    except Exception:  # a damaged or huge image, and `decode` will say which
        return ".jpg"
    return _SUFFIXES.get(name or "", ".jpg")  # a phone's JPEG may be an MPO


def _is_heif(start: bytes) -> bool:
    return start[4:8] == b"ftyp" and b"avi" not in start[8:32] and pi_heif.is_supported(start)


def _loaded(
    content: bytes, shorter_side: int | None, rules: int
) -> tuple[Image.Image, tuple[int, int], Image.Image | None]:
    """Return the picture as Pillow decodes it, its whole size, and its low bytes if it has any."""
    try:
        image = _open(content)
        size, low = image.size, depth.low_bytes(content, image) if rules > 1 else None
        if shorter_side and isinstance(image, JpegImageFile):
            image.draft(None, (shorter_side, shorter_side))
        image.load()
    except ValueError as error:
        # Pillow's limits on text are global, and guard against text that inflates without end.
        if "MAX_TEXT" not in str(error) or (bare := _png_without_metadata(content)) == content:
            raise
        return _loaded(bare, shorter_side, rules)
    return image, size, low


def _png_without_metadata(content: bytes) -> bytes:
    if not content.startswith(_PNG_SIGNATURE):
        return content
    start, kept = len(_PNG_SIGNATURE), bytearray(_PNG_SIGNATURE)
    while start < len(content):
        end = start + 12 + int.from_bytes(content[start : start + 4])  # length, type, data, CRC
        if content[start + 4 : start + 8] not in _PNG_METADATA:
            kept += content[start:end]
        start = end
    return bytes(kept)


def _open(content: bytes) -> Image.Image:
    image: Image.Image
    if content.startswith(b"\xff\xd8\xff"):
        image = JpegImageFile(io.BytesIO(content))  # Image.open has a lower limit, set globally
        check_pixel_count(image.size, MAX_JPEG_PIXELS)
    elif _is_heif(content):
        heif = pi_heif.open_heif(content)  # not registered with Pillow: that is global too
        check_pixel_count(heif.size, MAX_PIXELS)
        image = heif.to_pillow()
    else:
        image = Image.open(io.BytesIO(content), formats=_FORMATS)
        check_pixel_count(image.size, MAX_PIXELS)
    return image


def _turn(image: Image.Image) -> Image.Transpose | None:
    # Damaged EXIF is common and leaves the picture usable; ImageOps.exif_transpose fails on it.
    with suppress(Exception):
        return _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return None


def to_rgb(image: Image.Image, white_level: float | None = None, rules: int = RULES) -> Image.Image:
    return _flattened(_in_eight_bits(image, None, white_level, rules)[0], rules)


def _in_eight_bits(
    image: Image.Image, low: Image.Image | None, white_level: float | None, rules: int
) -> tuple[Image.Image, float | None]:
    if low is None and not depth.is_deep_grey(image):
        return image, None
    raster = depth.raster_of(image, low)
    return depth.eight_bits(raster, white_level, rules, image.info.get("transparency"))


def _flattened(image: Image.Image, rules: int) -> Image.Image:
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        with suppress(ImageCms.PyCMSError):
            screen = ImageCms.createProfile("sRGB")
            shown = ImageCms.profileToProfile(image, io.BytesIO(profile), screen, outputMode="RGB")
            image = shown or image
    if not image.has_transparency_data:
        return image.convert("RGB")
    image = image.convert("RGBA")
    ground = Image.new("RGB", image.size, "black" if rules > 1 and _is_light(image) else "white")
    ground.paste(image, mask=image)
    return ground


def _is_light(image: Image.Image) -> bool:
    ink = image.convert("L").histogram(image.getchannel("A").point(lambda alpha: alpha > 32))
    return sum(ink[:LIGHT_INK]) < 0.05 * sum(ink)


def _what_it_is(content: bytes) -> str:
    start = content[:200].lstrip().lower()
    if start.startswith((b"<!doctype html", b"<html")):
        return "a web page, not an image (a failed download?)"
    if start.startswith(b"version https://git-lfs"):
        return "a Git LFS pointer, not an image: run `git lfs pull`"
    return "not an image in a known format"

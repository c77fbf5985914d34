"""The stored values of TIFF and PPM files that Pillow misreads, rounds or refuses."""

import io
import re
from dataclasses import dataclass

import numpy as np
import tifffile
from PIL import ExifTags, Image
from tifffile import EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG

from labelsift.data.limits import MAX_PIXELS
from labelsift.data.unreadable import UnreadableImage

_TIFF_MARKS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PPM_MARKS = (b"P2", b"P3", b"P5", b"P6")
_GREY_OR_RGB = (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB)
_ALPHA = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_GDAL_NODATA = 42113
MAX_BANDS = 4


@dataclass(frozen=True)
class Raster:
    """A picture's values, before they are scaled to 8 bits."""

    values: np.ndarray  # float32, (height, width) or (height, width, 3); NaN where there is no data
    is_float: bool
    stated_white: float | None = None  # where the file says which value is white
    white_is_zero: bool = False
    alpha: Image.Image | None = None
    premultiplied: bool = False
    orientation: int = 1  # as in EXIF


def read_raster(content: bytes) -> Raster | None:
    """Return None for a file that Pillow reads correctly."""
    if content.startswith(_TIFF_MARKS):
        return _tiff(content)
    return _ppm(content) if content.startswith(_PPM_MARKS) else None


def check_pixel_count(size: tuple[int, int], limit: int) -> None:
    if size[0] * size[1] > limit:
        raise UnreadableImage(f"too many pixels: {size[0]} x {size[1]}, and the limit is {limit:,}")


def _tiff(content: bytes) -> Raster | None:
    with tifffile.TiffFile(io.BytesIO(content)) as file:
        page = file.pages.first
        bits, bands = page.bitspersample, page.samplesperpixel
        planar = page.planarconfig == PLANARCONFIG.SEPARATE
        if page.photometric not in _GREY_OR_RGB or not isinstance(bits, int):
            return None
        if bits < 8 or (bits == 8 and not planar):
            return None
        check_pixel_count((page.imagewidth, page.imagelength * page.imagedepth), MAX_PIXELS)
        if bands > MAX_BANDS:
            raise UnreadableImage(f"{bands} bands: save the one or three to look at as grey or RGB")
        # The axes are: separate bands, depth, height, width, interleaved bands.
        stored = page.asarray(squeeze=False, maxworkers=1)[:, 0]
        no_data = page.tags.valueof(_GDAL_NODATA)
        orientation = int(page.tags.valueof(ExifTags.Base.Orientation.value, 1))
    stored = np.moveaxis(stored[..., 0], 0, -1) if planar else stored[0]
    is_float, full_scale = stored.dtype.kind == "f", 2**bits - 1
    alpha, last_band = None, page.extrasamples[-1] if page.extrasamples else None
    if last_band in _ALPHA:
        opacity = np.nan_to_num(stored[..., -1] * np.float32(255 / (1 if is_float else full_scale)))
        alpha = Image.fromarray(opacity.clip(0, 255).round().astype(np.uint8))
        stored = stored[..., :-1]
    stored = stored[..., :3] if stored.shape[2] >= 3 else stored[..., 0]
    with np.errstate(over="ignore"):  # float64's fill value becomes infinite, which is no data too
        values = stored.astype(np.float32)
        if no_data is not None:
            values[values == np.float32(no_data)] = np.nan
    return Raster(
        values,
        is_float,
        stated_white=full_scale if bits < 16 else None,
        white_is_zero=page.photometric == PHOTOMETRIC.MINISWHITE,
        alpha=alpha,
        premultiplied=last_band == EXTRASAMPLE.ASSOCALPHA,
        orientation=orientation,
    )


def _ppm(content: bytes) -> Raster | None:
    header = Image.open(io.BytesIO(content), formats=["PPM"])
    (tile,) = header.tile
    # Pillow gives the header's maxval only to the decoders that rescale by it.
    maxval = tile.args[-1] if isinstance(tile.args, tuple) else 65535 if header.mode == "I" else 255
    if maxval <= 255:
        return None
    check_pixel_count(header.size, MAX_PIXELS)
    shape = (header.height, header.width, *((3,) if header.mode == "RGB" else ()))
    count = int(np.prod(shape))
    if tile.codec_name == "ppm_plain":
        text = re.sub(rb"#.*", b"", content[tile.offset :])
        stored = np.array(text.split(maxsplit=count)[:count], np.uint16)
    else:
        stored = np.frombuffer(content, ">u2", count, tile.offset)
    # 65535 says only that the values have 16 bits, and a sensor may fill fewer of them.
    stated_white = maxval if maxval < 65535 else None
    return Raster(stored.reshape(shape).astype(np.float32), False, stated_white)

"""Pictures of more than 8 bits, and the value that counts as white in them."""

import io
import re
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np
from PIL import Image

from labelsift.data.raster import Raster

# Sensors put 10, 12 or 14 bits into 16, which would look black on the full scale.
WHOLE_SCALES, FLOAT_SCALES = (255, 1023, 4095, 16383, 65535), (1, 255)
BRIGHT = 0.999  # the quantile that sets the scale, so that a hot pixel does not
FLOAT_FILL = (0.25, 1.1)  # floats are on a usual scale if their brightest are this share of it
MOST_FILES = 0.9  # the quantile of a set's files whose scale is the set's
SAME_SCALE = 4.1  # up to two bits more is a brighter picture; beyond that, another scale
USUAL_FILL_VALUES, HUGE = (-9999, -32767, -32768, -99999), 1e30  # they mark pixels without data
_DEEP_COLOUR = re.compile(r"((?:RGB[AX]?|LA);16)([BLN])")


def is_deep_grey(image: Image.Image) -> bool:
    return image.mode == "F" or image.mode.startswith("I")


def low_bytes(content: bytes, image: Image.Image) -> Image.Image | None:
    """Decode the half of each 16-bit colour value that Pillow drops. `image` is not yet loaded."""
    if image.format not in ("PNG", "TIFF") or not _DEEP_COLOUR.search(str(image.tile[:1])):  # type: ignore[attr-defined]
        return None

    def other_half(mode: Any) -> Any:
        if not isinstance(mode, str) or not (match := _DEEP_COLOUR.fullmatch(mode)):
            return mode
        order = sys.byteorder[0].upper() if match[2] == "N" else match[2]
        return "RGBA" if match[1] == "LA;16" else match[1] + {"B": "L", "L": "B"}[order]

    again = Image.open(io.BytesIO(content), formats=[image.format])
    again.tile = [
        tile._replace(
            args=tuple(map(other_half, tile.args))
            if isinstance(tile.args, tuple)
            else other_half(tile.args)
        )
        for tile in again.tile
    ]
    if "LA;16" in str(image.tile[:1]):  # type: ignore[attr-defined]
        return again.getchannel(1).convert("RGB")
    return again


def raster_of(image: Image.Image, low: Image.Image | None) -> Raster:
    """Return the values of a picture that Pillow has decoded, joined with its `low_bytes`."""
    values = np.array(image, dtype=np.float32)
    if low is not None:
        values = 256 * values[..., :3] + np.asarray(low)[..., :3]
    alpha = image.getchannel("A") if image.mode == "RGBA" else None
    return Raster(values, image.mode == "F", alpha=alpha)


def eight_bits(
    raster: Raster, set_white: float | None, rules: int, clear_value: Any = None
) -> tuple[Image.Image, float | None]:
    """Return the picture in 8 bits, and the white level that it would choose for itself.

    Pillow's conversion clips at 255, which turns a 16-bit picture white. `clear_value` is the
    value or colour that stands for transparent.
    """
    if rules < 3:
        values = np.nan_to_num(raster.values, posinf=0, neginf=0)
        image_white = _former_white(values, raster.is_float, rules)
        black, white = min(float(values.min()), 0), set_white or image_white
    else:
        values = np.where(_has_no_data(raster.values), np.nan, raster.values)
        black, image_white = _black_and_white(values, raster.is_float)
        on_set_scale = set_white and image_white <= _brightest_on_scale(set_white)
        white = raster.stated_white or (on_set_scale and set_white) or image_white
    scaled = ((values - black) * np.float32(255 / (white - black or 1))).clip(0, 255)
    scaled = np.nan_to_num(255 - scaled if raster.white_is_zero else scaled, copy=False)
    if clear_value is not None:
        clear = values == clear_value
        scaled[clear.all(2) if clear.ndim == 3 else clear] = 255
    image = Image.fromarray(scaled.round(out=scaled).astype(np.uint8))
    if raster.alpha is not None:
        bands = [*image.convert("RGB").split(), raster.alpha]
        image = Image.merge("RGBa" if raster.premultiplied else "RGBA", bands).convert("RGBA")
    return image, None if raster.stated_white else image_white


def common_white_level(levels: Iterable[float | None]) -> float | None:
    """Return one scale for a set, from the "white_level" that each of its pictures would choose.

    It is that of the brightest picture, leaving out the odd file on a far larger scale, which
    would turn all others black. `eight_bits` shows such a file on its own scale.
    """
    if not (deep := [level for level in levels if level]):
        return None
    limit = _brightest_on_scale(float(np.quantile(deep, MOST_FILES, method="lower")))
    return max(level for level in deep if level <= limit)


def _brightest_on_scale(white: float) -> float:
    return white + (SAME_SCALE - 1) * abs(white)  # white is negative in decibels


def _has_no_data(values: np.ndarray) -> np.ndarray:
    """Mark what is not a number, a usual fill value, or a negative value far below all others."""
    missing = ~(np.abs(values) < HUGE)
    lowest = values.min(where=~missing, initial=0)
    if lowest == 0:
        return missing
    others = ~missing & (values > lowest)
    low, high = values.min(where=others, initial=HUGE), values.max(where=others, initial=-HUGE)
    is_far_below = others.any() and low - lowest > max(high - low, abs(high))
    return missing | (values == lowest) if is_far_below or lowest in USUAL_FILL_VALUES else missing


def _black_and_white(values: np.ndarray, is_float: bool) -> tuple[float, float]:
    """Return the range that holds nearly all values: a usual scale from 0, if one fits."""
    sample = _thinned(values)
    if not (sample := sample[~np.isnan(sample)]).any():  # perhaps a few specks on black
        sample = np.array([np.fmax.reduce(values, axis=None, initial=0)])
    low = min(float(np.quantile(sample, 1 - BRIGHT, method="higher")), 0)
    high = float(np.quantile(sample, BRIGHT, method="lower")) or float(sample.max())
    least, most = FLOAT_FILL
    if is_float:  # resampling overshoots a little, at both ends
        fitting = [s for s in FLOAT_SCALES if least <= high / s <= most and low / s >= 1 - most]
    else:
        fitting = [scale for scale in WHOLE_SCALES if low == 0 and high <= scale]
    return (0, fitting[0]) if fitting else (low, high)


def _former_white(values: np.ndarray, is_float: bool, rules: int) -> float:
    """Return the scale that stored runs with the first or second rules were fitted with."""
    high = float(values.max())
    whole_scales = WHOLE_SCALES if rules > 1 else (255, 1023, 4095, 65535)
    if rules > 1:
        high = float(np.quantile(_thinned(values), BRIGHT, method="lower")) or high
    scales = () if values.min() < 0 else FLOAT_SCALES if is_float else whole_scales
    return next((scale for scale in scales if high <= scale), high)


def _thinned(values: np.ndarray) -> np.ndarray:
    step = int(np.sqrt(values.shape[0] * values.shape[1] / 2**16)) + 1
    return values[::step, ::step]

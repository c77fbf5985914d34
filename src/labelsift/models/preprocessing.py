"""From a decoded picture to the input of a network."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from labelsift.data.decode import RULES, decode

PADDING = (128, 128, 128)


@dataclass(frozen=True)
class Preprocessing:
    size: int
    mean: tuple[float, ...]
    std: tuple[float, ...]
    crop_share: float | None = 1.0  # of the shorter side; None squeezes the whole picture in
    resample: str = "bicubic"
    # A stored run may lack the rest, so these defaults must never change.
    pad: bool = False  # fit the whole picture in at its own shape, on grey
    reverse_channels: bool = False
    white_level: float | None = None  # of pictures with more than 8 bits
    decoding: int = 1  # the rules of `decode`

    def seeing(
        self, resize: str | None = None, white_level: float | None = None
    ) -> "Preprocessing":
        """Return the steps of a new run, with the user's `resize` and the set's `white_level`."""
        shares = {None: self.crop_share, "crop": self.crop_share or 1.0}
        changes = {"crop_share": shares.get(resize), "pad": resize == "pad"}
        return replace(self, **changes, white_level=white_level, decoding=RULES)  # type: ignore[arg-type]

    def decode(self, content: bytes, shorter_side: int | None = None) -> Image.Image:
        return decode(content, shorter_side or self.shorter_side, self.white_level, self.decoding)

    @property
    def shorter_side(self) -> int:
        """The fewest pixels that the decoder has to deliver."""
        return round(self.size / (self.crop_share or 1))

    def at_size(self, size: int | None) -> "Preprocessing":
        """Return the steps for another size, without the crop that suits the default size."""
        if size is None or size == self.size:
            return self
        return replace(self, size=size, crop_share=self.crop_share and 1.0)

    def pixels(self, image: Image.Image) -> np.ndarray:
        """Return the picture as a square of uint8, shaped (3, size, size)."""
        box = None
        if self.pad:
            longer = max(image.size)
            shape = [max(1, round(length * self.size / longer)) for length in image.size]
            fitted = image.resize((shape[0], shape[1]), Image.Resampling[self.resample.upper()])
            image = Image.new("RGB", (self.size,) * 2, PADDING)
            image.paste(fitted, ((self.size - shape[0]) // 2, (self.size - shape[1]) // 2))
        if self.crop_share is not None:
            side = min(image.size) * self.crop_share
            left, top = (image.width - side) / 2, (image.height - side) / 2
            box = (left, top, left + side, top + side)
        square = image.resize((self.size, self.size), Image.Resampling[self.resample.upper()], box)
        return np.array(square).transpose(2, 0, 1)


class Normalise(nn.Module):
    """Pixels in 0 to 255, of any type, to what the network was trained on."""

    mean: Tensor
    std: Tensor

    def __init__(self, preprocessing: Preprocessing) -> None:
        super().__init__()
        self.reverse_channels = preprocessing.reverse_channels
        for name in ("mean", "std"):
            values = 255 * torch.tensor(getattr(preprocessing, name), dtype=torch.float32)
            self.register_buffer(name, values.view(1, -1, 1, 1), persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        pixels = pixels.flip(1) if self.reverse_channels else pixels
        return (pixels.float() - self.mean) / self.std

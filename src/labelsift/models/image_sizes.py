"""The image sizes at which a pretrained backbone's features are of use."""

import math
import re
from typing import Any

from labelsift.errors import LabelsiftError

# Vision transformers that learn one position for each patch, on images of one size. They run on
# smaller images without an error, but their features decay, however the positions are resized.
ONE_SIZE_FAMILIES = re.compile("vit|deit|beit|eva|clip|siglip|ijepa")
SMALLEST_SHARE = 0.75  # of the side that they were trained at


def check_image_size(name: str, config: dict[str, Any], own_size: int, size: int | None) -> None:
    """Refuse a `size` that is too far below the one that the backbone was trained at."""
    family = config.get("architecture") or config.get("model_type", "")
    tag = config.get("pretrained_cfg", {}).get("tag")
    trained_on_small_crops_too = "dino" in f"{name} {family} {tag}".lower()
    if not ONE_SIZE_FAMILIES.match(family) or trained_on_small_crops_too:
        return
    if size is not None and size < (smallest := math.ceil(SMALLEST_SHARE * own_size)):
        raise LabelsiftError(
            f"The backbone {name!r} was trained on images of {own_size} px alone, and its features "
            f"are poor at {size} px. Give an --image-size of {smallest} or more, or leave it out. "
            "For smaller images, use DINOv2, the default, or a convolutional network."
        )

"""The six-convolution network of Wang et al. 2018, section 4.1."""

from collections.abc import Sequence

from torch import nn

# The paper gives no widths; the first are those of its authors' code.
WIDTHS = {"conv6": (64, 128, 196), "conv6-narrow": (16, 32, 64)}
FC7_LAYERS = 2


def conv6(widths: Sequence[int], feature_size: int, image_size: int) -> nn.Sequential:
    """Return the layers up to fc7, which has no activation, as in the authors' code."""
    layers: list[nn.Module] = []
    channels, side = 3, image_size
    for width in widths:
        layers += [
            nn.Conv2d(channels, width, 3, padding=1, bias=False),
            nn.BatchNorm2d(width),
            nn.ReLU(inplace=True),
            nn.Conv2d(width, width, 3, padding=1, bias=False),
            nn.BatchNorm2d(width),
            # Pooling commutes with the ReLU, and spares it 3/4 of its work.
            nn.MaxPool2d(2, ceil_mode=True),
            nn.ReLU(),
        ]
        channels, side = width, -(-side // 2)
    # Keeps fc7 at about its size for 32 px, however large the images are.
    if (window := side // 4) > 1:
        layers.append(nn.AvgPool2d(window))
        side //= window
    return nn.Sequential(
        *layers,
        nn.Flatten(),
        nn.Linear(channels * side**2, feature_size, bias=False),
        nn.BatchNorm1d(feature_size),
    )

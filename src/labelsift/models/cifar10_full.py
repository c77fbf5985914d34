"""Caffe's cifar10_full, the base network of Attention-Aware Noisy Label Learning."""

from torch import Tensor, nn
from torch.nn import functional

NAME = "cifar10-full"
IMAGE_SIZE = 32
FEATURE_SIZE = 64 * 4 * 4


class WithinChannelNorm(nn.Module):
    """Caffe's local response normalisation over space; PyTorch's runs across channels."""

    def forward(self, x: Tensor) -> Tensor:
        # On a CPU, avg_pool2d and pow would take twice as long.
        channels = int(x.shape[1])
        window = x.new_full((channels, 1, 3, 3), 5e-5 / 9)
        energy = functional.conv2d(x * x, window, padding=1, groups=channels)
        return x * (-0.75 * energy.log1p()).exp()


def cifar10_full() -> nn.Sequential:
    return nn.Sequential(
        _convolution(3, 32, std=1e-4),
        nn.MaxPool2d(3, 2, ceil_mode=True),
        nn.ReLU(),
        WithinChannelNorm(),
        _convolution(32, 32, std=0.01),
        nn.ReLU(),
        nn.AvgPool2d(3, 2, ceil_mode=True),
        WithinChannelNorm(),
        _convolution(32, 64, std=0.01),
        nn.ReLU(),
        nn.AvgPool2d(3, 2, ceil_mode=True),
        nn.Flatten(),
    )


def multipliers(body: nn.Module, heads: nn.Module) -> dict[Tensor, tuple[float, float]]:
    """Return Caffe's factors on the learning rate and on the weight decay, where they are not 1."""
    biases = [layer.bias for layer in body.modules() if isinstance(layer, nn.Conv2d)]
    factors = {bias: (2.0, 1.0) for bias in biases[:2] if bias is not None}
    for name, parameter in heads.named_parameters():
        factors[parameter] = (1.0, 250.0) if name.endswith("weight") else (2.0, 0.0)
    return factors


def _convolution(inputs: int, outputs: int, std: float) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, 5, padding=2)
    nn.init.normal_(layer.weight, std=std)
    nn.init.zeros_(layer.get_parameter("bias"))
    return layer

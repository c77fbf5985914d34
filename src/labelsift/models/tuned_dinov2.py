"""DINOv2 as a list of layers, so that fine-tuning can start from the tokens of a middle one."""

from torch import nn

from labelsift.models.dinov2 import LeanDinov2


def tuned_layers(model: LeanDinov2, fixed_blocks: int, kept_patches: float) -> list[nn.Module]:
    """Return the model in two parts: up to the last of the `fixed_blocks`, and from there on.

    In training, the second part sees a random share `kept_patches` of the patches, which
    regularises it and saves time (patch dropout, Liu et al. 2022).
    """
    from timm.layers import PatchDropout

    lower, upper = model.blocks[:fixed_blocks], model.blocks[fixed_blocks:]
    # The last block yields the class token alone.
    top = nn.Sequential(PatchDropout(1 - kept_patches), *upper, model.norm, nn.Flatten())
    return [nn.Sequential(model.tokens, *lower), top]

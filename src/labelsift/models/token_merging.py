"""Fewer tokens for a transformer's later blocks, after Bolya et al., "Token Merging" (2023).

One step shrinks the tokens by any share here. Each image is merged on its own.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

ATTENTION_POWER = 0.25
NO_SIZE = 1e-6


def merge_tokens(
    tokens: Tensor, sizes: Tensor, keys: Tensor, attention: Tensor, count: int
) -> tuple[Tensor, Tensor]:
    """Returns `count` tokens, and how many patches each stands for.

    Those stay that draw `attention` and whose key is unlike that of any token that draws more.
    Every other one is averaged into the one that it is most like.
    """
    keys = F.normalize(keys.float(), dim=2)  # bfloat16 cannot tell near keys apart
    alike = keys @ keys.transpose(1, 2)
    outranked = attention[:, None, :] > attention[:, :, None]
    novelty = 1 - torch.where(outranked, alike, -1).amax(2)
    kept = (novelty * attention**ATTENTION_POWER).topk(count).indices
    nearest = alike.gather(1, kept[..., None].expand(-1, -1, alike.shape[2])).argmax(1)
    places = torch.arange(count, device=tokens.device)
    members = (nearest[:, None] == places[:, None]) * sizes[:, None]
    merged_sizes = members.sum(2).clamp_min(NO_SIZE)  # of two equal keys, one gets no members
    return (members / merged_sizes[..., None]).to(tokens.dtype) @ tokens, merged_sizes

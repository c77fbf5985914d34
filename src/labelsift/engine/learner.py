"""The network and its methods as one module: what is optimised, saved and distributed."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from labelsift.engine.distributed import gather
from labelsift.engine.method import Method, Snapshot
from labelsift.engine.plan import Plan
from labelsift.models.network import Network

MOMENTUM = 0.9


class Learner(nn.Module):
    def __init__(self, network: Network, methods: Sequence[Method], plan: Plan) -> None:
        super().__init__()
        self.network, self.plan = network, plan
        self.methods = list(methods)
        self.method_modules = nn.ModuleList(methods)
        self.snapshots: list[Snapshot] = []  # after the latest epoch, one for each attribute

    def embed(self, network: Network, part: Tensor, total: int) -> Tensor:
        """Return features of a whole batch of `total` rows, from this process's `part` of it."""
        dtype = self.plan.dtype
        with torch.autocast(part.device.type, dtype, enabled=dtype != torch.float32):
            features = network.body[network.fixed_layers :](part)
        return gather(features.float(), total)

    def forward(self, part: Tensor, indices: Tensor) -> tuple[Tensor, Tensor]:
        """Return each attribute's loss, and the number of labels that the network agrees with.

        Every process computes these on the whole batch, so a method needs no distributed code.
        """
        features = self.embed(self.network, part, len(indices))
        losses, hits = [], []
        for method, head in zip(self.methods, self.network.heads, strict=True):
            logits, labels = head(features), method.labels[indices]
            method_features = features
            if method.companion is not None:
                method_features = torch.cat(
                    [features, self.embed(method.companion, part, len(indices))], 1
                )
            losses.append(method.loss(method_features, logits, labels, indices))
            hits.append((logits.argmax(1) == labels).sum())
        return torch.stack(losses), torch.stack(hits)

    def make_optimizer(self) -> torch.optim.Optimizer:
        """Build the optimiser. Each group keeps its highest learning rate as "peak"."""
        plan = self.plan
        by_multipliers: dict[tuple[float, float], list[Tensor]] = {}
        for network in (module for module in self.modules() if isinstance(module, Network)):
            multipliers = network.multipliers()
            for parameter in network.parameters():
                if parameter.requires_grad:
                    by_multipliers.setdefault(multipliers.get(parameter, (1, 1)), []).append(
                        parameter
                    )
        groups: list[dict[str, Any]] = [
            {
                "params": parameters,
                "lr": plan.learning_rate * rate,
                "weight_decay": plan.weight_decay * decay,
            }
            for (rate, decay), parameters in by_multipliers.items()
        ]
        groups += [group for m in self.methods for group in m.param_groups() if group["params"]]
        for group in groups:
            group["peak"] = group.setdefault("lr", plan.learning_rate)
        if plan.optimizer == "sgd":
            return torch.optim.SGD(groups, momentum=MOMENTUM, weight_decay=plan.weight_decay)
        return torch.optim.AdamW(groups, weight_decay=plan.weight_decay, fused=True)

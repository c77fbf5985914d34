"""The Noise-Attention model of Attention-Aware Noisy Label Learning, equations 2 to 8."""

import torch
from torch import Tensor, nn
from torch.nn import functional

FLOOR = 1e-7


def project_on_simplex(rows: Tensor) -> Tensor:
    """The nearest rows, by Euclidean distance, that are not negative and sum to 1."""
    ranked = rows.sort(-1, descending=True).values
    counts = torch.arange(1, rows.shape[-1] + 1, device=rows.device)
    shift = ((ranked.cumsum(-1) - 1) / counts).amax(-1, keepdim=True)
    return (rows - shift).clamp_min(0)


class NoiseUnits(nn.Module):
    """Confusion matrices, rows for the true class, of which each sample uses the best fitting.

    The first is the identity. The others exist from the start, so that an optimiser and
    DistributedDataParallel know them, but take part only after `add_unit`.
    """

    active: Tensor

    def __init__(self, n_classes: int, n_units: int) -> None:
        super().__init__()
        # Exactly at the identity, a unit would tie with the first and never be chosen.
        start = 0.99 * torch.eye(n_classes) + 0.01 / n_classes
        self.learned = nn.Parameter(start.repeat(n_units - 1, 1, 1))
        self.register_buffer("active", torch.tensor(1))

    def add_unit(self) -> None:
        self.active.add_(1).clamp_(max=len(self.learned) + 1)

    def matrices(self) -> Tensor:
        """The active units, shaped (units, classes, classes)."""
        identity = torch.eye(self.learned.shape[-1], device=self.learned.device)
        return torch.cat([identity[None], self.learned[: int(self.active) - 1]])

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Chances of each given label, through the unit that makes `labels` likeliest."""
        outputs = logits.softmax(1) @ self.matrices()
        rows = torch.arange(len(labels), device=labels.device)
        return outputs[outputs[:, rows, labels].argmax(0), rows]

    def loss(self, logits: Tensor, labels: Tensor, targets: Tensor | None = None) -> Tensor:
        """One loss per sample: equation 4, or equation 8 with recursive `targets`."""
        log_chances = (self(logits, labels) + FLOOR).log()
        if targets is None:
            return functional.nll_loss(log_chances, labels, reduction="none")
        return -(targets * log_chances).sum(1)

    def penalty(self, decay: float, growth: float = 2.0) -> Tensor:
        """Weight decay on the active units, `growth` times as strong on each next one."""
        squares = self.learned[: int(self.active) - 1].square().sum((1, 2))
        return decay / 2 * (growth ** torch.arange(len(squares)).to(squares) * squares).sum()

    @torch.no_grad()
    def project(self) -> None:
        """Call after each optimiser step. Dividing by the sum would cancel the decay."""
        self.learned.copy_(project_on_simplex(self.learned))


def recursive_targets(outputs: Tensor, labels: Tensor, weight: float) -> Tensor:
    """Equation 6: last round's `outputs` plus the given labels at `weight`, summing to 1."""
    return (outputs + weight * functional.one_hot(labels, outputs.shape[1])) / (1 + weight)

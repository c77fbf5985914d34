"""The Noise-Attention model of Attention-Aware Noisy Label Learning, equations 2 to 8."""

import torch
from torch import Tensor, nn
from torch.nn import functional

FLOOR = 1e-7


def project_on_simplex(rows: Tensor) -> Tensor:
    """Return the nearest rows, by Euclidean distance, that are not negative and sum to 1."""
    ranked = rows.sort(-1, descending=True).values
    counts = torch.arange(1, rows.shape[-1] + 1, device=rows.device)
    shift = ((ranked.cumsum(-1) - 1) / counts).amax(-1, keepdim=True)
    return (rows - shift).clamp_min(0)


def with_centred_gradient(rows: Tensor) -> Tensor:
    """Return `rows` unchanged, but with each row's mean taken off their gradient.

    Adam makes a gradient of one sign an equal step on every entry, which the projection undoes.
    """
    means = rows.mean(-1, keepdim=True)
    return rows - (means - means.detach())


class NoiseUnits(nn.Module):
    """Transition matrices, of which each sample uses the best fitting (A2NL, equations 2 to 5).

    Rows stand for the true class. The first unit is the identity. The others exist from the start,
    so that an optimiser and DistributedDataParallel know them, but take part only after `add_unit`.

    Parameters
    ----------
    n_classes : int
        The number of classes.
    n_units : int
        The largest number of units, the identity included.

    Examples
    --------
    >>> units = nn.NoiseUnits(n_classes=3, n_units=2)
    >>> optimizer = torch.optim.SGD(units.parameters(), lr=0.1)
    >>> units.add_unit()
    >>> loss = units.loss(5 * torch.eye(3), torch.tensor([1, 1, 2])).mean() + units.penalty(0.01)
    >>> loss.backward()
    >>> optimizer.step()
    >>> units.project()
    >>> bool(units.matrices()[1, 0, 1] > 0.5)  # class 0 was labelled 1
    True
    """

    active: Tensor

    def __init__(self, n_classes: int, n_units: int) -> None:
        super().__init__()
        # Exactly at the identity, a unit would tie with the first and never be chosen.
        start = 0.99 * torch.eye(n_classes) + 0.01 / n_classes
        self.learned = nn.Parameter(start.repeat(n_units - 1, 1, 1))
        self.register_buffer("active", torch.tensor(1))

    def add_unit(self) -> None:
        """Let the next unit take part, if one is left."""
        self.active.add_(1).clamp_(max=len(self.learned) + 1)

    def matrices(self) -> Tensor:
        """Return the active units, shaped (units, classes, classes)."""
        return self._masked_matrices()[: int(self.active)]

    def _masked_matrices(self) -> Tensor:
        identity = torch.eye(self.learned.shape[-1], device=self.learned.device)
        return torch.cat([identity[None], self._masked_learned()])

    def _masked_learned(self) -> Tensor:
        """Zero the inactive units. To slice them off would wait for a GPU."""
        is_active = torch.arange(1, len(self.learned) + 1, device=self.learned.device) < self.active
        return with_centred_gradient(self.learned) * is_active[:, None, None]

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return the probabilities of all labels, through the unit that favours the given one.

        Parameters
        ----------
        logits : Tensor of shape (batch, n_classes)
            The base network's outputs before the softmax.
        labels : Tensor of shape (batch,)
            The given class numbers.
        """
        outputs = logits.softmax(1) @ self._masked_matrices()
        rows = torch.arange(len(labels), device=labels.device)
        return outputs[outputs[:, rows, labels].argmax(0), rows]

    def loss(self, logits: Tensor, labels: Tensor, targets: Tensor | None = None) -> Tensor:
        """Return one loss for each sample: equation 4, or equation 8 with `targets`.

        Parameters
        ----------
        logits : Tensor of shape (batch, n_classes)
            The base network's outputs before the softmax.
        labels : Tensor of shape (batch,)
            The given class numbers.
        targets : Tensor of shape (batch, n_classes), optional
            From `recursive_targets`.
        """
        log_probabilities = (self(logits, labels) + FLOOR).log()
        if targets is None:
            return functional.nll_loss(log_probabilities, labels, reduction="none")
        return -(targets * log_probabilities).sum(1)

    def penalty(self, decay: float, growth: float = 2.0) -> Tensor:
        """Return the weight decay of the active units, to be added to the loss.

        Parameters
        ----------
        decay : float
            The strength of the decay on the first learned unit.
        growth : float, default 2
            The factor by which the decay grows from each unit to the next.
        """
        squares = self._masked_learned().square().sum((1, 2))
        order = torch.arange(len(squares), dtype=squares.dtype, device=squares.device)
        return decay / 2 * (growth**order * squares).sum()

    @torch.no_grad()
    def project(self) -> None:
        """Make each row a probability distribution again. Call it after each step of the optimiser.

        It takes the nearest one, since dividing by the sum would cancel the decay.
        """
        self.learned.copy_(project_on_simplex(self.learned))


def recursive_targets(outputs: Tensor, labels: Tensor, weight: float) -> Tensor:
    """Return the targets of a recursive round, which sum to 1 (A2NL, equation 6).

    Parameters
    ----------
    outputs : Tensor of shape (n, n_classes)
        The class probabilities from the last round.
    labels : Tensor of shape (n,)
        The given class numbers.
    weight : float
        The weight of the labels against the outputs: in the paper, alpha to the power of the round.

    Examples
    --------
    >>> nn.recursive_targets(torch.tensor([[0.8, 0.2]]), torch.tensor([1]), weight=1)
    tensor([[0.4000, 0.6000]])
    """
    return (outputs + weight * functional.one_hot(labels, outputs.shape[1])) / (1 + weight)

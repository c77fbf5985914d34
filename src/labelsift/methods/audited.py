"""What `auto` keeps of an audit while a network is trained."""

import torch
from torch import Tensor

from labelsift.audit import Audit, audit
from labelsift.audit.config import DEFAULTS, Config
from labelsift.audit.posterior import Bound
from labelsift.audit.records import Verdicts
from labelsift.audit.scores import width_for
from labelsift.engine.method import Method, Snapshot, Task
from labelsift.progress import showing


class Audited(Method):
    probabilities: Tensor  # of the three verdicts
    suggested: Tensor
    candidates: Tensor  # the classes that a row resembles
    candidate_probabilities: Tensor

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.settings = task.settings.auto
        shape = len(self.labels), width_for(self.n_classes)
        self.register_buffer("probabilities", torch.eye(3)[2 * self.known_outsiders.long()])
        self.register_buffer("suggested", self.labels.clamp_min(0))
        self.register_buffer("candidates", torch.zeros(shape, dtype=torch.int32))
        self.register_buffer("candidate_probabilities", torch.zeros(shape))

    @property
    def flagged(self) -> Tensor:
        return (self.probabilities[:, 0] < 0.5) & (self.labels >= 0)

    def audit(
        self, snapshot: Snapshot, config: Config = DEFAULTS, bound: Bound = "expected"
    ) -> Audit:
        features = snapshot.features().cpu().numpy()
        labels, seed, device = self.task.labels, self.plan.seed, self.labels.device
        with showing(False):
            return audit(features, labels, False, seed, config, bound=bound, device=device)

    def take(self, result: Audit, share: Tensor | float = 1.0) -> None:
        """Take its classes, and move the verdicts towards its own by `share`."""
        probabilities = torch.as_tensor(result.verdicts.probabilities).to(self.probabilities)
        self.probabilities.lerp_(probabilities, share)
        self.suggested.copy_(torch.as_tensor(result.verdicts.suggested))
        self.candidates.copy_(torch.as_tensor(result.candidates.classes))
        self.candidate_probabilities.copy_(torch.as_tensor(result.candidates.probabilities))

    def verdicts(self, snapshot: Snapshot) -> Verdicts:
        result = Verdicts(self.probabilities.cpu().numpy(), self.suggested.cpu().numpy().copy())
        place = self.candidate_probabilities.masked_fill(
            self.candidates == self.labels[:, None], -1
        ).argmax(1)
        alternative = self.candidates.gather(1, place[:, None])[:, 0].cpu().numpy()
        given, free = self.task.labels.given, ~self.trusted.cpu().numpy()
        for kind, classes in enumerate(
            (given, alternative)
        ):  # the last audit may have judged otherwise
            rows = free & (given >= 0) & (result.kinds == kind)
            result.suggested[rows] = classes[rows]
        return result

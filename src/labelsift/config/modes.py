"""What each value of --mode means. Other modules ask this table, and compare no mode names."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Mode:
    trains_backbone: bool  # a network learns from pixels; else from the frozen backbone's features
    pretrained: bool  # the backbone starts from published weights
    epochs: int
    optimizer: str
    rates: dict[str, tuple[float, float]]  # by optimiser: the learning rate and the weight decay
    min_steps_per_epoch: int  # a small set gets smaller batches, or it would hardly be learned
    a2nl_warm_up: float  # short on pretrained features, which memorise the labels soon

    @property
    def fine_tunes(self) -> bool:
        return self.trains_backbone and self.pretrained


MODES = {
    "frozen": Mode(
        trains_backbone=False,
        pretrained=True,
        epochs=20,
        optimizer="adamw",
        rates={"adamw": (1e-3, 0.05), "sgd": (0.02, 5e-4)},
        min_steps_per_epoch=8,
        a2nl_warm_up=0.1,
    ),
    "finetune": Mode(
        trains_backbone=True,
        pretrained=True,
        epochs=10,
        optimizer="adamw",
        rates={"adamw": (1.5e-4, 0.05), "sgd": (0.005, 1e-4)},
        min_steps_per_epoch=40,
        a2nl_warm_up=0.1,
    ),
    "scratch": Mode(
        trains_backbone=True,
        pretrained=False,
        epochs=60,
        optimizer="sgd",
        rates={"adamw": (2e-3, 0.05), "sgd": (0.1, 5e-3)},
        min_steps_per_epoch=8,
        a2nl_warm_up=0.25,
    ),
}

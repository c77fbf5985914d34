"""The papers' building blocks in a plain PyTorch loop, on digits with a third of the labels wrong.

python examples/own_training_loop.py
"""

import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.nn import functional

from labelsift.nn import NoiseUnits, PcLOF, contrastive_loss, reweighted_softmax_loss

EPOCHS, CLASSES, TRAIN = 40, 10, 1300


class Plain(nn.Module):
    def forward(self, features, logits, labels, rows):
        return functional.cross_entropy(logits, labels)

    def after_step(self):
        pass

    def after_epoch(self, epoch, features, labels):
        pass


class Iterative(Plain):
    """Wang et al. 2018: find the outliers of each class, weigh them down and push them away."""

    def __init__(self):
        super().__init__()
        self.pclof, self.noisiness = PcLOF(TRAIN), torch.zeros(TRAIN)

    def forward(self, features, logits, labels, rows):
        noisy = self.noisiness[rows] > 0.5
        weights = torch.where(noisy, 1 - self.noisiness[rows], 1)
        pairs = contrastive_loss(functional.normalize(features), labels, noisy)
        return reweighted_softmax_loss(logits, labels, weights) + pairs

    def after_epoch(self, epoch, features, labels):
        if epoch % 4 == 1:
            self.noisiness = self.pclof(functional.normalize(features), labels)


class Attention(Plain):
    """A2NL: a learned confusion matrix explains the labels that the network rejects."""

    def __init__(self):
        super().__init__()
        self.units = NoiseUnits(CLASSES, n_units=2)

    def forward(self, features, logits, labels, rows):
        return self.units.loss(logits, labels).mean() + self.units.penalty(decay=0.5)

    def after_step(self):
        self.units.project()

    def after_epoch(self, epoch, features, labels):
        if epoch == 2:  # before the network memorises the wrong labels
            self.units.add_unit()


def train(objective, images, labels):
    body, head = nn.Sequential(nn.Linear(64, 256), nn.ReLU()), nn.Linear(256, CLASSES)
    everything = nn.ModuleList([body, head, objective])
    optimizer = torch.optim.Adam(everything.parameters(), lr=0.01)
    for epoch in range(1, EPOCHS + 1):
        for rows in torch.randperm(TRAIN).split(100):
            features = body(images[rows])
            optimizer.zero_grad()
            objective(features, head(features), labels[rows], rows).backward()
            optimizer.step()
            objective.after_step()
        with torch.no_grad():
            objective.after_epoch(epoch, body(images), labels)
    return nn.Sequential(body, head)


def main():
    torch.manual_seed(0)
    pixels, digits = load_digits(return_X_y=True)
    images, true = torch.tensor(pixels / 8 - 1).float(), torch.tensor(digits)
    wrong = (true[:TRAIN] + torch.randint(1, CLASSES, (TRAIN,))) % CLASSES
    given = torch.where(torch.rand(TRAIN) < 1 / 3, wrong, true[:TRAIN])
    for objective in (Plain(), Iterative(), Attention()):
        predicted = train(objective, images[:TRAIN], given)(images[TRAIN:]).argmax(1)
        print(f"{type(objective).__name__}: {(predicted == true[TRAIN:]).float().mean():.1%}")


if __name__ == "__main__":
    main()

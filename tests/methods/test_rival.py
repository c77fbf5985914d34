from copy import deepcopy

import torch
from toy_training import CLASSES, CPU, SIZE, accuracy, blobs

from labelsift.config import Settings
from labelsift.methods import train
from labelsift.models.network import build_network


def test_the_rival_stops_before_it_memorises_and_changes_nothing_else(tmp_path):
    data, settings = blobs(400, 0.4, 0), Settings(method="cross-entropy", epochs=150)
    networks = [first := build_network(settings, [CLASSES], SIZE), deepcopy(first)]
    with_rival, alone = (
        train(network, data.x, [data.labels], settings, CPU, tmp_path / f"{n}", with_rivals=not n)
        for n, network in enumerate(networks)
    )
    (rival,) = with_rival.rivals
    assert accuracy(rival.network) > accuracy(first) + 0.05
    assert (with_rival.features == alone.features).all()
    expected = rival.network.body(torch.from_numpy(data.x))
    torch.testing.assert_close(torch.from_numpy(rival.features), expected)

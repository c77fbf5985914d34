import re
import runpy
from pathlib import Path

import torch

EXAMPLE = Path(__file__).parents[2] / "examples" / "own_training_loop.py"


def test_both_papers_blocks_beat_plain_training_in_the_example(capsys):
    with torch.random.fork_rng([]):
        runpy.run_path(str(EXAMPLE), run_name="__main__")
    plain, *others = map(float, re.findall(r"([\d.]+)%", capsys.readouterr().out))
    assert len(others) == 2
    assert min(others) > plain + 3

"""Time and memory of SiftClassifier on made-up features with a fifth of the labels flipped.

python benchmarks/scale.py ROWS CLASSES
"""

import argparse
import resource
import time

import numpy as np
from sklearn.metrics import f1_score

from labelsift import SiftClassifier

FEATURES = 384

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", type=int)
    parser.add_argument("classes", type=int)
    rows, classes = vars(parser.parse_args()).values()
    rng = np.random.default_rng(0)
    true, flipped = np.arange(rows) % classes, rng.random(rows) < 0.2
    given = np.where(flipped, (true + rng.integers(1, classes, rows)) % classes, true)
    x = rng.standard_normal((rows, FEATURES), np.float32)
    for number in range(classes):
        x[number::classes] += 0.5 * rng.standard_normal(FEATURES, np.float32)
    start = time.perf_counter()
    model = SiftClassifier().fit(x, given)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    f1 = f1_score(flipped, model.verdicts_ != "clean")
    print(f"{rows:,} x {classes:,}: {seconds:.0f} s, peak {peak / 1e6:.2f} GB, F1 {100 * f1:.1f}")

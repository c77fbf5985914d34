"""Time a `fit` with its defaults beside one with options, each with no features cached.

python benchmarks/defaults.py TASK --no-names          # what the class names cost
python benchmarks/defaults.py TASK --image-size 224    # two passes against one
"""

import os
import sys
import tempfile
from pathlib import Path

from speed import LABELSIFT, timed


def main() -> None:
    task, seconds = Path(sys.argv[1]), []
    for options in (sys.argv[2:], []):
        with tempfile.TemporaryDirectory() as folder:
            os.environ["LABELSIFT_CACHE"] = str(Path(folder, "cache"))
            command = [*LABELSIFT, "fit", task / "train", "--out", Path(folder, "run"), *options]
            seconds.append(timed(" ".join(options) or "default", command))
    print(f"the default takes {seconds[1] / seconds[0]:.2f} times as long")


if __name__ == "__main__":
    main()

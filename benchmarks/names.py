"""Time a `fit` with the default use of class names beside `--no-names`, with no features cached.

python benchmarks/names.py TASK [OPTION...]      # options of `labelsift fit`
"""

import os
import sys
import tempfile
from pathlib import Path

from speed import LABELSIFT, timed


def main() -> None:
    task, options, seconds = Path(sys.argv[1]), sys.argv[2:], []
    for name, choice in (("--no-names", ["--no-names"]), ("default", [])):
        with tempfile.TemporaryDirectory() as folder:
            os.environ["LABELSIFT_CACHE"] = str(Path(folder, "cache"))
            command = [*LABELSIFT, "fit", task / "train", "--out", Path(folder, "run")]
            seconds.append(timed(name, [*command, *options, *choice]))
    print(f"the default takes {seconds[1] / seconds[0]:.2f} times as long")


if __name__ == "__main__":
    main()

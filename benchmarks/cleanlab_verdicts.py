"""cleanlab at its default thresholds, on the features that labelsift uses.

    pip install 'cleanlab[datalab]'
    python benchmarks/cleanlab_verdicts.py TASK...

The tasks and the table are those of verdicts.py.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab import Datalab
from cleanlab.classification import CleanLearning
from other_tasks import embedded, tuned_regression
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import normalize
from verdicts import detection, print_table

from labelsift.data import read_data


def score(task: Path) -> dict[str, float | None]:
    (x, given), (test_x, test_y) = ((normalize(x), y) for x, y in embedded(task))
    model = tuned_regression(x, given).best_estimator_
    held_out = cross_val_predict(model, x, given, method="predict_proba")
    lab = Datalab({"given": given}, label_name="given", verbosity=0)
    lab.find_issues(features=x, pred_probs=held_out, issue_types={"label": {}, "outlier": {}})
    verdict = np.where(lab.issues["is_label_issue"], "mislabeled", "clean").astype(object)
    verdict[lab.issues["is_outlier_issue"]] = "out_of_set"
    cleaned = CleanLearning(model, seed=0, find_label_issues_kwargs={"n_jobs": 1})
    cleaned.fit(x, given, pred_probs=held_out)
    samples = pd.DataFrame({"path": read_data(task / "train")[0].paths, "verdict": verdict})
    return detection(task, samples)[0] | {"accuracy": cleaned.score(test_x, test_y)}


if __name__ == "__main__":
    print_table((task.name, score(task)) for task in map(Path, sys.argv[1:]))

"""The labels of a batch beside the predictions of one or two runs, under the same class names."""

from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pandas as pd
import scipy  # its subpackages load on first use, so commands start sooner

from labelsift.data import Dataset
from labelsift.data.wording import count, some
from labelsift.errors import LabelsiftError
from labelsift.inference.new_batch import NewBatch
from labelsift.inference.new_labels import new_samples
from labelsift.inference.stored_model import LoadedModel
from labelsift.models.embedding import Embedded
from labelsift.progress import say
from labelsift.runs.folder import RunFolder
from labelsift.targets import Target

Classes = dict[str, dict[str, str]]  # by attribute: the class that each known name is scored as


@dataclass(frozen=True)
class Contender:
    folder: RunFolder
    model: LoadedModel

    def training_digests(self) -> pd.Series:
        samples = self.folder.results().samples
        return samples["digest"][samples["label"] != ""]


@dataclass(frozen=True)
class Predictions:
    """`rows` are those of `check` whose label can be scored, with `image` as a position in `paths`,
    `prediction`, `confidence` and `against_prediction`. Without another run, the last is the label.
    """

    target: Target
    paths: list[str]
    rows: pd.DataFrame
    scored: dict[str, np.ndarray]  # by question: masks the images that have such a label


def shared_classes(run: Contender, against: Contender | None) -> Classes:
    """Both runs must face one task, so a class edit in either holds for both."""
    classes = {}
    for attribute in chain(*run.model.target.questions.values()):
        namings = [run.model.namings[attribute]]
        if against:
            namings.append(against.model.namings[_counterpart(attribute, run, against)])
        spellings = [pair for naming in namings for pair in naming.spellings().items() if pair[1]]
        same = scipy.cluster.hierarchy.DisjointSet(chain(*spellings))
        for spelling, name in spellings:
            same.merge(spelling, name)
        if against and not set.intersection(*({same[c] for c in n.classes} for n in namings)):
            raise LabelsiftError(
                f"The two runs have no class of '{attribute}' in common. Give --against a run that "
                "was fitted for the same task."
            )
        names: dict[str, str] = {}
        for name in chain(*(naming.classes for naming in namings)):
            names.setdefault(same[name], name)
        classes[attribute] = {spelling: names[same[spelling]] for spelling in same}
    return classes


def _counterpart(attribute: str, run: Contender, against: Contender) -> str:
    others = list(against.model.classes)
    if len(others) == len(run.model.classes) == 1:  # class folders and a table name it differently
        return others[0]
    if attribute not in others:
        raise LabelsiftError(
            f"{against.folder.path} does not predict '{attribute}', only {some(others)}. Give "
            f"--against a run that has all the {run.model.target.words.attributes} of the first."
        )
    return attribute


def predictions_of(
    run: Contender,
    against: Contender | None,
    classes: Classes,
    batch: NewBatch,
    images: Dataset,
    embedded: Embedded,
) -> Predictions:
    model, target = run.model, run.model.target
    others = _predicted(against, replace(batch, images=images)) if against else {}
    judged = new_samples(
        images, embedded, model.classifier, target, model.classes, model.array, model.audit_config
    )
    parts, scored = [], dict.fromkeys(target.questions, np.zeros(len(images), bool))
    for attribute, (rows, _) in zip(model.classes, judged, strict=True):
        if not (names := classes.get(attribute)):  # a dropped tag
            continue
        known = rows["label"].isin(names).to_numpy()
        if len(new := rows["label"][~known & (rows["label"] != "")]):
            say(
                f"The run has no class {some(sorted(set(new)))} in '{attribute}': "
                f"{count(len(new), 'image')} not scored."
            )
        question = target.question_of(attribute)
        scored[question] = scored[question] | known
        other = others[_counterpart(attribute, run, against)] if against else rows["label"]
        rows = rows.assign(image=np.arange(len(rows)), against_prediction=other)[known]
        columns = ["label", "prediction", "against_prediction"]
        rows[columns] = rows[columns].map(names.__getitem__)
        # Most pairs of an image and a tag say nothing: it is neither given nor predicted.
        parts.append(rows[(rows[columns] != target.implied).any(axis="columns")])
    if not np.any(list(scored.values())):
        raise LabelsiftError(
            "None of the images has a label that the run knows, so there is nothing to score. "
            "Give class folders or a label table with the run's class names."
        )
    return Predictions(target, images.paths, pd.concat(parts, ignore_index=True), scored)


def _predicted(run: Contender, batch: NewBatch) -> dict[str, np.ndarray]:
    model, readable = run.model, replace(batch.images, skipped=[])
    images, embedded = replace(batch, images=readable).embedded_by(model)
    if images.skipped:
        raise LabelsiftError(
            f"{run.folder.path} cannot read {some([path for path, _ in images.skipped])}, which "
            "the first run can. Leave out those files, so that both are scored on the same images."
        )
    likeliest = model.target.model.likeliest(model.classifier, embedded.features)
    return {
        attribute: np.array(names, object)[predicted]
        for (attribute, names), (predicted, _) in zip(model.classes.items(), likeliest, strict=True)
    }

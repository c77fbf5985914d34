"""Equal files have one true class, so each of their labels is an observation of it."""

import numpy as np
import pandas as pd

from labelsift.audit.evidence import Evidence
from labelsift.audit.model import Model
from labelsift.audit.records import NO_LABEL, Labels

FLOOR = np.finfo(np.float32).tiny


def pooled(posterior: np.ndarray, model: Model, evidence: Evidence, labels: Labels) -> np.ndarray:
    """Return the posterior with one belief for each file that carries several labels.

    That belief is the prior times the likelihood of each distinct label. Columns are each row's
    candidate classes, and then being an outsider.
    """
    if labels.files is None:
        return posterior
    table = pd.DataFrame({"file": labels.files, "label": labels.given})
    table = table[labels.given != NO_LABEL]
    distinct = table.drop_duplicates()
    observed = distinct.index[distinct["file"].duplicated(keep=False)].to_numpy(copy=True)
    if not len(observed):
        return posterior
    unlisted, outsider = labels.n_classes, labels.n_classes + 1
    candidates = evidence.classes.numpy()

    def keys(rows: np.ndarray) -> pd.MultiIndex:
        assert labels.files is not None
        classes = np.c_[candidates[rows], np.full(len(rows), outsider)]
        files = labels.files[rows].repeat(classes.shape[1])
        return pd.MultiIndex.from_arrays([files, classes.ravel()])

    log_prior, log_likelihood = _log_terms(model, evidence.subset(observed))
    is_unlisted = candidates[observed] == unlisted
    # A class that a row does not list has the likelihood of its unlisted ones, here made 1.
    log_likelihood -= (log_likelihood[:, :-1] * is_unlisted).sum(1, keepdims=True)
    terms = {"prior": log_prior.ravel(), "likelihood": log_likelihood.ravel()}
    by_class = pd.DataFrame(terms, keys(observed)).groupby(level=[0, 1])
    log_belief = by_class["prior"].mean() + by_class["likelihood"].sum()
    belief = (log_belief - log_belief.groupby(level=0).transform("max")).apply(np.exp)
    belief /= belief.groupby(level=0).transform("sum")

    rows = table.index[table["file"].isin(labels.files[observed])].to_numpy(copy=True)
    beliefs = belief.reindex(keys(rows), fill_value=0).to_numpy(copy=True).reshape(len(rows), -1)
    beliefs[:, :-1] += (candidates[rows] == unlisted) * (1 - beliefs.sum(1, keepdims=True))
    junk, result = evidence.junk[rows, None].numpy(), posterior.copy()
    result[rows] = (1 - junk) * beliefs.clip(0) + junk * np.eye(beliefs.shape[1])[-1]
    return result


def _log_terms(model: Model, evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
    """Return the log-prior and the label's log-likelihood, for the candidates and outsiders."""
    p, o = model.class_probabilities(evidence), model.outsider_probability(evidence)[:, None]
    transitions = model.transitions(evidence).total
    kept = (transitions * evidence.is_label).sum(1, keepdim=True)
    prior = np.c_[(1 - o) * p, o]
    likelihood = np.c_[kept.where(evidence.acceptable, transitions), evidence.label_share]
    return np.log(prior.astype(float) + FLOOR), np.log(likelihood.astype(float) + FLOOR)

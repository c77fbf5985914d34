"""The JSON routes that the page's script calls."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from flask import Blueprint, abort, g, request
from pydantic import TypeAdapter

from labelsift.data.wording import count
from labelsift.errors import LabelsiftError
from labelsift.review.editions import Editions
from labelsift.review.messages import Filter, NewClassEdit, NewDecisions, Queue
from labelsift.review.worklist import Worklist
from labelsift.runs.class_edits import describe, new_class_edit
from labelsift.runs.decisions import CLASS_EDIT, Decision

IMAGES_PER_PAGE = 60
GROUPS_PER_PAGE = 5
FILTER, QUEUE = TypeAdapter(Filter), TypeAdapter(Queue)
NEW_DECISIONS, NEW_CLASS_EDIT = TypeAdapter(NewDecisions), TypeAdapter(NewClassEdit)

Json = dict[str, Any]


def api(editions: Editions, lock: threading.Lock) -> Blueprint:
    routes = Blueprint("api", __name__)

    @contextmanager
    def as_the_page_knows_it(attribute: str) -> Iterator[Worklist]:
        with lock:
            edition = editions.latest()
            if request.headers.get("X-Labelsift-Edition") != edition.name:
                abort(409, "This page shows earlier results. Nothing was changed; reload it.")
            if attribute not in edition.worklist.classes:
                abort(400, "The run has no such attribute.")
            yield edition.worklist

    @routes.get("/classes")
    def classes() -> Json:
        attribute = _filter().attribute
        with as_the_page_knows_it(attribute) as worklist:
            typical = worklist.typical(attribute)
            shown = [row for rows in typical.values() for row in rows]
            return {
                "classes": [{"name": name, "typical": rows} for name, rows in typical.items()],
                "pictures": worklist.samples["picture"].iloc[shown].to_dict(),
            }

    @routes.post("/queue")
    def queue() -> Json:
        wanted = QUEUE.validate_json(request.get_data())
        with as_the_page_knows_it(wanted.attribute) as worklist:
            rows = editions.loaded.ranking.ordered(wanted)
            ahead = rows[~np.isin(rows, wanted.have)]
            page = ahead[:IMAGES_PER_PAGE]
            entries = worklist.describe(page)
            copies = [copy["row"] for entry in entries for copy in entry["copies"]]
            return {
                "entries": entries,
                "total": len(rows),
                "more": len(ahead) > len(page),
                **_state(worklist, wanted, np.r_[page, copies].astype(int)),
            }

    @routes.get("/changes")
    def changes() -> Json:
        """Send all decisions, unless nothing has changed since the `version` that the page has."""
        wanted = _filter()
        with as_the_page_knows_it(wanted.attribute) as worklist:
            if request.args.get("version") == str(editions.version):
                return {}
            rows = worklist.rows_in_all_splits(wanted.attribute)
            return _state(worklist, wanted, rows) | {
                "classes": worklist.classes[wanted.attribute],
                "version": editions.version,
                **worklist.estimates(wanted.attribute, wanted.split),
            }

    @routes.post("/decisions")
    def decide() -> Json:
        step = NEW_DECISIONS.validate_json(request.get_data())
        with as_the_page_knows_it(step.attribute) as worklist:
            if not step.classes.keys() <= set(worklist.rows_in_all_splits(step.attribute).tolist()):
                abort(400, "The attribute has no such row.")
            names = set(step.classes.values()) - ({None} if step.clear else set())
            if not all(worklist.is_class(step.attribute, name) for name in names):
                abort(400, "The attribute has no such class.")
            if worklist.decisions_on(np.array(list(step.classes))) != step.seen:
                abort(412, "Another tab has changed a decision on these images. Look again.")
            saved = editions.add(worklist.decisions_on_files(step), step.tab)
            return _change(worklist, _filter(step.attribute), saved)

    @routes.post("/rename")
    def rename() -> Json:
        wanted = NEW_CLASS_EDIT.validate_json(request.get_data())
        with as_the_page_knows_it(wanted.attribute) as worklist:
            if worklist.tags:
                abort(400, "Tags cannot be renamed here. Rename them in the label table.")
            try:
                edit = new_class_edit(worklist.classes, wanted.attribute, wanted.old, wanted.new)
            except LabelsiftError as error:
                abort(400, str(error))
            return _change(worklist, _filter(wanted.attribute), editions.add([edit], wanted.tab))

    @routes.get("/groups")
    def groups() -> Json:
        wanted = _filter()
        with as_the_page_knows_it(wanted.attribute) as worklist:
            rows = worklist.matching(wanted)
            rank_of = worklist.samples["cluster"].to_numpy()[rows]
            ranks = np.unique(rank_of[rank_of >= 0])
            ahead = ranks[ranks > wanted.after]
            page = ahead[:GROUPS_PER_PAGE]
            return {
                "entries": [worklist.describe_group(rows[rank_of == rank]) for rank in page],
                "total": len(ranks),
                "more": len(ahead) > len(page),
                **_state(worklist, wanted, rows[np.isin(rank_of, page)]),
            }

    @routes.post("/undo")
    def undo() -> Json:
        with as_the_page_knows_it(_filter().attribute) as worklist:
            undone = editions.undo(request.args.get("tab", ""), g.steps_before_page)
            return _change(worklist, _filter(), undone)

    @routes.post("/redo")
    def redo() -> Json:
        with as_the_page_knows_it(_filter().attribute) as worklist:
            return _change(worklist, _filter(), editions.redo(request.args.get("tab", "")))

    return routes


def _filter(attribute: str | None = None) -> Filter:
    given = {} if attribute is None else {"attribute": attribute}
    return FILTER.validate_python(request.args.to_dict() | given)


def _state(worklist: Worklist, wanted: Filter, rows: np.ndarray) -> Json:
    progress = worklist.progress(wanted.attribute, wanted.split)
    return {"decisions": worklist.decisions_on(rows), "progress": progress}


def _change(worklist: Worklist, wanted: Filter, step: list[Decision]) -> Json:
    rows = worklist.rows_touched_by(step)
    return {
        "attribute": worklist.attribute_of(step) if step else None,
        "rows": rows.tolist(),
        "step": _named(worklist, step) if step else "",
        "classes_changed": bool(step) and step[0].split == CLASS_EDIT,
        **_state(worklist, wanted, rows),
    }


def _named(worklist: Worklist, step: list[Decision]) -> str:
    """Say what a step did, as in "a.jpg: out of set"."""
    if step[0].split == CLASS_EDIT:
        return describe(step[0])
    outcomes = list(dict.fromkeys(worklist.outcomes(step)))
    files = {(decision.split, decision.path) for decision in step}
    subject = step[0].path if len(files) == 1 else count(len(files), "image")
    return f"{subject}: {', '.join(outcomes[:3])}{', …' * (len(outcomes) > 3)}"

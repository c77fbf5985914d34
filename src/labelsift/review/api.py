"""The JSON routes that the page's script calls."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from flask import Blueprint, abort, request
from pydantic import TypeAdapter

from labelsift.review.editions import Editions
from labelsift.review.messages import Filter, Step
from labelsift.review.worklist import Worklist
from labelsift.runs.decisions import Decision

IMAGES_PER_PAGE = 60
GROUPS_PER_PAGE = 5
FILTER, STEP = TypeAdapter(Filter), TypeAdapter(Step)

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
        return {"classes": [{"name": name, "typical": rows} for name, rows in typical.items()]}

    @routes.get("/samples")
    def samples() -> Json:
        wanted = _filter()
        with as_the_page_knows_it(wanted.attribute) as worklist:
            rows = worklist.matching(wanted)
            ahead = rows[rows > wanted.after]
            page = ahead[:IMAGES_PER_PAGE]
            return {
                "entries": worklist.describe(page),
                "total": len(rows),
                "more": len(ahead) > len(page),
                **_state(worklist, wanted.attribute, page),
            }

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
                **_state(worklist, wanted.attribute, rows[np.isin(rank_of, page)]),
            }

    @routes.post("/decide")
    def decide() -> Json:
        step = STEP.validate_json(request.get_data())
        with as_the_page_knows_it(step.attribute) as worklist:
            attributes = worklist.samples["attribute"]
            if max(step.rows) >= len(attributes) or (attributes[step.rows] != step.attribute).any():
                abort(400, "The attribute has no such row.")
            if step.choice == "class" and step.name not in worklist.classes[step.attribute]:
                abort(400, "The attribute has no such class.")
            decisions = worklist.decisions_for(step)
            if not decisions:
                abort(400, "An image without a label has none to keep. Choose a class for it.")
            editions.add(decisions)
            return _change(worklist, step.attribute, decisions)

    @routes.post("/undo")
    def undo() -> Json:
        attribute = _filter().attribute
        with as_the_page_knows_it(attribute) as worklist:
            return _change(worklist, attribute, editions.undo())

    return routes


def _filter() -> Filter:
    return FILTER.validate_python(request.args.to_dict())


def _state(worklist: Worklist, attribute: str, rows: np.ndarray) -> Json:
    return {"decisions": worklist.decisions_on(rows), "progress": worklist.progress(attribute)}


def _change(worklist: Worklist, attribute: str, step: list[Decision]) -> Json:
    rows = worklist.rows_touched_by(step)
    return {
        "attribute": step[0].attribute if step else None,
        "rows": rows.tolist(),
        **_state(worklist, attribute, rows),
    }

"""The page, its images, and who may ask for what."""

import secrets
import threading
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

from flask import Flask, Response, abort, g, jsonify, render_template, request
from itsdangerous import BadData, URLSafeSerializer
from pydantic import ValidationError
from werkzeug.exceptions import HTTPException

from labelsift.data.store import representable
from labelsift.data.unreadable import UnreadableImage
from labelsift.errors import LabelsiftError
from labelsift.report.thumbnails import thumbnail
from labelsift.review.api import api
from labelsift.review.sampling import sample_api
from labelsift.review.served_run import ServedRun

THUMBNAIL_SIDE = 320
LARGE_SIDE = 1200
MAX_REQUEST_BYTES = 64 * 2**20
STATIC_TYPES = {".js": "text/javascript", ".css": "text/css"}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def create_app(run: Path, images: Path | None, reviewer: str = "") -> Flask:
    served = ServedRun(run, images, reviewer)
    lock = threading.Lock()
    # A page's token proves that this server sent it. It holds the number of the last step at that
    # time: the page may undo its own steps, and those up to there that no tab has made.
    tokens = URLSafeSerializer(secrets.token_bytes(32))
    run_name = representable(run.resolve().name)
    app = Flask(__name__)
    # Any other Host is a site whose name has been pointed at this machine.
    app.config.update(
        TRUSTED_HOSTS=["127.0.0.1", "localhost"], MAX_CONTENT_LENGTH=MAX_REQUEST_BYTES
    )
    app.register_blueprint(api(served, lock), url_prefix="/api")
    app.register_blueprint(sample_api(served, lock), url_prefix="/api/sample")

    @app.before_request
    def accept_changes_only_from_the_page() -> None:
        if request.method in ("GET", "HEAD"):
            return
        same_origin = request.origin == request.host_url.rstrip("/")
        steps = None
        with suppress(BadData):
            steps = tokens.loads(request.headers.get("X-Labelsift-Token", ""))
        if not same_origin or steps is None:
            abort(403, "This page is not from the running server. Reload it.")
        g.steps_before_page = steps

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(HEADERS)
        if request.endpoint == "static" and response.status_code < 400:
            # Flask would ask the system, and the registry of Windows may call scripts plain text.
            response.mimetype = STATIC_TYPES[Path(request.path).suffix]
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    @app.get("/")
    @app.get("/sample", defaults={"template": "sample.html"})
    def page(template: str = "review.html") -> str:
        with lock:
            fit, last_step = served.latest(), len(served.run.log.steps())
            worklist = fit.worklist
            attributes = list(worklist.classes)
            setup = {
                "token": tokens.dumps(last_step),
                "fit": fit.name,
                "provisional": worklist.record.provisional,
                "attributes": attributes,
                "wide_attributes": list(filter(worklist.has_wide_interval, attributes)),
                "tags": worklist.page.toggles,
                "has_test": len(worklist.rows_of(attributes[0], "test")) > 0,
                "has_validation": len(worklist.rows_of(attributes[0], "validation")) > 0,
                "has_new": bool(worklist.is_new.any()),
                "has_features": fit.ranking.has_features,
                "has_kinds": served.run.has_array("name_fit"),
                "has_names": fit.ranking.has_names,
            }
        return render_template(template, setup=setup, run=run_name)

    @app.get("/static/theme.css")
    def theme() -> Response:
        shared = files("labelsift.report") / "templates" / "theme.css"
        return Response(shared.read_bytes(), mimetype="text/css")

    @app.get("/images/<name>/<int:row>")
    def image(name: str, row: int) -> Response:
        fit = served.loaded
        if name != fit.name or row >= len(fit.worklist.samples):
            abort(404)
        side = LARGE_SIDE if "large" in request.args else THUMBNAIL_SIDE
        try:
            jpeg = thumbnail(fit.image(row), side)
        except UnreadableImage as error:
            abort(404, error.reason)
        lasting = {"Cache-Control": "private, max-age=86400, immutable"}
        return Response(jpeg, mimetype="image/jpeg", headers=lasting)

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> tuple[Response, int]:
        return jsonify(error=error.description), error.code or 500

    @app.errorhandler(ValidationError)
    def refuse_malformed(error: ValidationError) -> tuple[Response, int]:
        first = error.errors()[0]
        return jsonify(error=f"{'.'.join(map(str, first['loc']))}: {first['msg']}"), 400

    @app.errorhandler(LabelsiftError)
    def explain(error: LabelsiftError) -> tuple[Response, int]:
        return jsonify(error=str(error)), 503

    return app

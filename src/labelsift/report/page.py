"""Filling the template. Every list is cut and every name clipped, which bounds the size."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from labelsift.config.modes import MODES
from labelsift.data.store import ImageStore, representable
from labelsift.data.wording import count
from labelsift.report import charts, findings
from labelsift.report.copies import Copies
from labelsift.report.details import Details
from labelsift.report.headline import Headline
from labelsift.report.tags import TagSummary
from labelsift.report.thumbnails import data_urls
from labelsift.runs.results import Results

MAX_ATTRIBUTES = 50
MAX_ATTRIBUTES_IN_DETAIL = 6
IMAGES_PER_GRID = 24
IMAGES_IN_ALL_GRIDS = 96


def render(results: Results, store: ImageStore, run: Path) -> bytes:
    """Return the whole page, which stays under 5 MB."""
    record, mode = results.record, MODES[results.record.settings["mode"]]
    tags = TagSummary.of(results, IMAGES_PER_GRID) if record.tags else None
    headlines = (
        [] if tags else [Headline(name, figures) for name, figures in record.figures.items()]
    )
    if len(headlines) > MAX_ATTRIBUTES_IN_DETAIL:
        headlines.sort(key=lambda headline: -headline.flags)
    detailed = headlines[:MAX_ATTRIBUTES_IN_DETAIL]
    grids = sum(3 if headline.figures.unusual else 2 for headline in detailed)
    per_grid = min(IMAGES_PER_GRID, IMAGES_IN_ALL_GRIDS // max(grids, 1))
    details = [
        Details.of(results, headline.attribute, per_grid, len(detailed)) for headline in detailed
    ]
    copies = Copies.of(results.duplicates, 1 if tags else len(record.classes))
    shown = [rows for part in details for rows in (*part.likeliest.values(), part.unusual)]
    shown += tags.likeliest.values() if tags else ()
    paths = [path for rows in shown for path in rows["path"]]
    paths += [picture.shown for picture in copies.worst if picture.shown]
    template = environment().get_template("report.html")
    page = template.render(
        record=record,
        images=tags.images if tags else sum(headlines[0].figures.counts.values()),
        tags=tags,
        trained_in_rounds=record.settings["method"] == "auto" and not mode.trains_backbone,
        headlines=headlines[:MAX_ATTRIBUTES],
        details=details,
        copies=copies,
        skipped=results.skipped,
        settings=dict(_flattened(record.settings)),
        thumbnails=data_urls(store, paths),
        charts=charts,
        findings=findings,
        data=str(store.root),
        run=run,
    )
    return representable(page).encode()


@cache
def environment() -> Environment:
    templates = Environment(
        loader=PackageLoader("labelsift.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        clip=_clip,
        name=_name,
        counted=count,
        number="{:,.0f}".format,
        percent=lambda share, digits=1: f"{share:.{digits}%}",
        points=lambda share: f"{100 * abs(share):.1f}",
    )
    return templates


def _clip(value: object, limit: int = 60) -> str:
    """Shorten a text in the middle, since paths and names often differ only at the end."""
    text, half = str(value), limit // 2
    return text if len(text) <= limit else f"{text[:half]}…{text[1 - half :]}"


def _name(value: object, limit: int = 80) -> Markup:
    """Isolate a name, so that right-to-left text cannot reverse the arrow beside it."""
    return Markup("<bdi>{}</bdi>").format(_clip(value, limit))


def _flattened(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        elif isinstance(value, list | tuple):
            yield prefix + name, ", ".join(map(str, value)) or "none"
        elif value is not None:
            yield prefix + name, str(value)

"""Writing the cleaned data, the open flags or the model: a file for each format."""

from contextlib import nullcontext
from pathlib import Path

from labelsift.data.remote.urls import url_of
from labelsift.export.buckets import uploading
from labelsift.export.cleaning import clean
from labelsift.export.flags import write_flags
from labelsift.export.folders import write_folder
from labelsift.export.options import ExportOptions
from labelsift.export.quality import Quality
from labelsift.export.tables import write_tables
from labelsift.runs.folder import RunFolder


def export(run: RunFolder, out: Path, options: ExportOptions) -> Quality | None:
    """Return the quality report, which only the formats of the cleaned data have."""
    run.record().require_final(run.path)
    with uploading(run, url, options) if (url := url_of(out)) else nullcontext(out) as place:
        return _write(run, place, options)


def _write(run: RunFolder, out: Path, options: ExportOptions) -> Quality | None:
    if options.format == "onnx":
        from labelsift.export.onnx_model import write_onnx  # slow to import

        write_onnx(run, out, options.overwrite)
    elif write := {"folder": write_folder, "csv": write_tables}.get(options.format):
        return write(clean(run, options), out, options)
    else:
        write_flags(clean(run, options), out, options)
    return None

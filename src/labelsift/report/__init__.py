"""report.html: one file that opens offline and stays small however large the run is."""

from labelsift.report.page import render

__all__ = ["render"]

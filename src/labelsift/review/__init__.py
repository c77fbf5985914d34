"""The local page on which a person confirms or corrects verdicts."""

from labelsift.review.server import serve

__all__ = ["serve"]

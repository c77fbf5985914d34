"""Settings: frozen dataclasses, validated once."""

from labelsift.config.settings import Settings

__all__ = ["Settings"]

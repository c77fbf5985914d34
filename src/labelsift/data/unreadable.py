from labelsift.errors import LabelsiftError


class UnreadableImage(LabelsiftError):
    """One image cannot be used. The message is the reason given in skipped.csv."""

    @property
    def reason(self) -> str:
        return str(self)

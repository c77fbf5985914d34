"""The only code that knows what a run folder holds."""

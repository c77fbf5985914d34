"""Using a stored model on new images: `predict` and `check`."""

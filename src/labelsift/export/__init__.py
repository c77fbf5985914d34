"""Writing the cleaned data, the open flags or the model."""

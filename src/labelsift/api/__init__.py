"""The jobs that the command line and Python share: fit, predict, export and demo."""

"""The experiments of both papers, behind `labelsift bench`."""

"""Analyses of a data set beside its label errors: near-duplicates, faults, clusters, a map."""

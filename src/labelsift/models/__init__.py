"""Backbones, and the passes that run them."""

"""Compositional self-improvement."""

"""Assemble an experiment, train it, and open it again."""

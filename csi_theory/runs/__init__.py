"""Configs, run directories and the runs that fill them."""

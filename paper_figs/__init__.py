"""Figures and the claims table, drawn from recorded results. Nothing here trains."""

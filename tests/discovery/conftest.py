import pytest

from csi_theory.discovery import audit, find, grammar, rows, seed


@pytest.fixture(autouse=True)
def smaller_search(monkeypatch):
    """For speed. benchmarks/discover.py runs the whole search."""
    monkeypatch.setattr(seed, "SAMPLED", 1200)
    monkeypatch.setattr(rows, "CHECKED", 1200)
    monkeypatch.setattr(audit, "TRIALS", 30)
    monkeypatch.setattr(find, "RUNNERS_UP", 1)
    monkeypatch.setattr(grammar, "MOST_NODES", 4)

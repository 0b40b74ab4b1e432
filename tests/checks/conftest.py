import pytest


@pytest.fixture
def other_processes():
    """Ask for it to let `deterministic` start fresh processes, which is slow."""


@pytest.fixture(autouse=True)
def one_process(request, monkeypatch):
    if "other_processes" not in request.fixturenames:
        monkeypatch.setattr("csi_theory.checks.processes.difference", lambda *arguments: None)

"""Compositional self-improvement: label large problems by composing answers to their parts."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from csi_theory.core.contract import Learner, Progress, Rule, Task
from csi_theory.core.loop import Round, self_improve
from csi_theory.core.proposals import Problems
from csi_theory.errors import InputError, RunError
from csi_theory.learners.vote import Vote
from csi_theory.version import __version__ as __version__

if TYPE_CHECKING:
    from csi_theory.api.rules import certify, compose
    from csi_theory.api.training import improve, open_run
    from csi_theory.checks.check import check
    from csi_theory.discovery.discover import discover
    from csi_theory.runs.predict import predict
    from csi_theory.sweeps.compare import compare
    from csi_theory.sweeps.reproduce import reproduce
    from csi_theory.sweeps.sweep import sweep

# These are imported when they are first asked for, so that `csi bounds` starts at once.
_MODULES = {
    "certify": "api.rules",
    "check": "checks.check",
    "compare": "sweeps.compare",
    "compose": "api.rules",
    "discover": "discovery.discover",
    "improve": "api.training",
    "open_run": "api.training",
    "predict": "runs.predict",
    "reproduce": "sweeps.reproduce",
    "sweep": "sweeps.sweep",
}

__all__ = [
    "InputError",
    "Learner",
    "Problems",
    "Progress",
    "Round",
    "Rule",
    "RunError",
    "Task",
    "Vote",
    "certify",
    "check",
    "compare",
    "compose",
    "discover",
    "improve",
    "open_run",
    "predict",
    "reproduce",
    "self_improve",
    "sweep",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

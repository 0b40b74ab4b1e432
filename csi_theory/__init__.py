"""Compositional self-improvement: label large problems by composing answers to their parts."""

from typing import TYPE_CHECKING, Any

from csi_theory.core.contract import Learner, Progress, Rule, Task
from csi_theory.core.loop import Round, self_improve
from csi_theory.core.proposals import Problems
from csi_theory.learners.vote import Vote
from csi_theory.version import __version__ as __version__

if TYPE_CHECKING:
    from csi_theory.api import improve, open_run

__all__ = [
    "Learner",
    "Problems",
    "Progress",
    "Round",
    "Rule",
    "Task",
    "Vote",
    "improve",
    "open_run",
    "self_improve",
]


def __getattr__(name: str) -> Any:
    """The two that train are imported when they are asked for, so `csi bounds` starts at once."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from csi_theory import api

    return getattr(api, name)

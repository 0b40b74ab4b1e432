"""Compositional self-improvement: label large problems by composing answers to their parts."""

from csi_theory.core.contract import Learner, Progress, Rule, Task
from csi_theory.core.loop import Round, self_improve
from csi_theory.core.proposals import Problems
from csi_theory.core.vote import Vote

__version__ = "0.1.0"
__all__ = ["Learner", "Problems", "Progress", "Round", "Rule", "Task", "Vote", "self_improve"]

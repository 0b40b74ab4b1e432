"""Experiments that need no neural network: Figure 5, and the bounds on trial."""

from simulations.api import simulate as simulate
from simulations.api import trials as trials

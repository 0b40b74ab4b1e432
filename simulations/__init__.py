"""Experiments that need no neural network: Figure 5, and the bounds on trial."""

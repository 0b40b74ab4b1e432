"""Bounds on a model's accuracy that need a rule, problems and answers, and no large label."""

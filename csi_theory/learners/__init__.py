"""What a run needs of a model, and the learners that need no torch."""

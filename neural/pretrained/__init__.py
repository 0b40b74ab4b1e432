"""Hugging Face models as learners."""

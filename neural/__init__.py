"""The transformer learner: codecs, model, optimiser, decoding and presets."""

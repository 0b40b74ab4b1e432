"""Where problems and true labels come from: a sampler and a solver, or data files."""

"""Property tests and measurements of a rule. `csi check` and `csi_theory.testing` run them."""

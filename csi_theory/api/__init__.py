"""The public functions that train, open and certify. `csi_theory` exports them."""

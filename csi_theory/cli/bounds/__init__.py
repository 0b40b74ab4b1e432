"""`csi bounds` and `csi plan`."""

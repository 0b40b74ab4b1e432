"""The `csi` command."""

"""Many runs from one file: planned whole, then spread over cores, GPUs or a Slurm cluster."""

from csi_theory.cli.bounds.command import bounds
from csi_theory.cli.main import main

main(bounds)

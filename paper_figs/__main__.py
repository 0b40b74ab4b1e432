from csi_theory.cli.figures import figures
from csi_theory.cli.main import main

main(figures)

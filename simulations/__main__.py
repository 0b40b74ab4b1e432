from csi_theory.cli.main import main
from simulations.command import simulate

main(simulate)

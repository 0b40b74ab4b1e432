from csi_theory.cli.main import main
from csi_theory.cli.simulate import simulate

main(simulate)

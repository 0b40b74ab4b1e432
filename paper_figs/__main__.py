from csi_theory.cli.main import main
from paper_figs.command import figures

main(figures)

"""The one place that knows the kinds of dataset."""

from csi_theory.datasets.files import FileDataset
from csi_theory.datasets.items import DataFiles
from csi_theory.datasets.protocol import Dataset
from csi_theory.datasets.sampled import SampledDataset
from csi_theory.datasets.taught import TaughtFiles, TaughtSampler


def dataset_class(files: DataFiles | None, teacher: str) -> type[Dataset]:
    if teacher:
        return TaughtFiles if files else TaughtSampler
    return FileDataset if files else SampledDataset

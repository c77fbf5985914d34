"""Images and labels, read from the folders and tables that people have."""

from labelsift.data.classes import encode
from labelsift.data.dataset import Dataset
from labelsift.data.options import ReadOptions
from labelsift.data.pytorch import from_torch_dataset
from labelsift.data.reading import list_images, read_data, read_test
from labelsift.data.store import ImageStore
from labelsift.data.trusted import read_trusted
from labelsift.data.unreadable import UnreadableImage

__all__ = [
    "Dataset",
    "ImageStore",
    "ReadOptions",
    "UnreadableImage",
    "encode",
    "from_torch_dataset",
    "list_images",
    "read_data",
    "read_test",
    "read_trusted",
]

"""Readers and writers of vector files."""

from ..format_names import EXPORT_FORMATS, IMPORT_FORMATS
from ..imported import ImportedVectors
from .reading import read_vectors
from .safetensors import read_safetensors
from .writing import export

__all__ = [
    "EXPORT_FORMATS",
    "IMPORT_FORMATS",
    "ImportedVectors",
    "export",
    "read_safetensors",
    "read_vectors",
]

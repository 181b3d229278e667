"""The names of the vector file formats. Unlike `formats`, this module does not load NumPy."""

from typing import Literal, get_args

ImportFormat = Literal["word2vec", "word2vec-binary", "glove", "fasttext"]
ExportFormat = Literal[
    "word2vec",
    "word2vec-binary",
    "glove",
    "safetensors",
    "projector",
    "synonyms",
    "embedding-layer",
]

IMPORT_FORMATS: tuple[ImportFormat, ...] = get_args(ImportFormat)
EXPORT_FORMATS: tuple[ExportFormat, ...] = get_args(ExportFormat)

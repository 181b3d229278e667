"""The Wordgraft library: word2vec with incremental training.

Imports are lazy, so that the settings and errors are available without loading Numba.
"""

lazy from .documents import Events
lazy from .errors import InvalidInput, UnknownWord, WordgraftError
lazy from .model import Model
lazy from .report import Report
lazy from .settings import Settings
lazy from .vectors import Vectors

__all__ = [
    "Events",
    "InvalidInput",
    "Model",
    "Report",
    "Settings",
    "UnknownWord",
    "Vectors",
    "WordgraftError",
]

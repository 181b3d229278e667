"""A typed client that shares the API's response types. It loads neither NumPy nor Numba."""

from ..schemas.queries import ResultsResponse, ScoredWord, SearchQuery
from ..schemas.records import ModelInfo, Task
from ..schemas.resources import VersionResponse
from .client import Client
from .errors import ClientError, NotFound, Refused, TaskFailed, Unreachable
from .model import RemoteModel

__all__ = [
    "Client",
    "ClientError",
    "ModelInfo",
    "NotFound",
    "Refused",
    "RemoteModel",
    "ResultsResponse",
    "ScoredWord",
    "SearchQuery",
    "Task",
    "TaskFailed",
    "Unreachable",
    "VersionResponse",
]

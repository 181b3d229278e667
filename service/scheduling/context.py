"""The per-model dependencies of task handlers and maintenance."""

from typing import NamedTuple

from ..serving.loader import LoadedModel
from ..storage.store import Store
from .committer import VersionCommitter
from .session import TrainingSession


class ModelContext(NamedTuple):
    store: Store
    model: LoadedModel
    session: TrainingSession
    committer: VersionCommitter

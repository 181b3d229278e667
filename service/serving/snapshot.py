"""An immutable version of a model."""

from typing import NamedTuple

from wordgraft.core.vectors import Vectors


class Snapshot(NamedTuple):
    version: int
    vectors: Vectors

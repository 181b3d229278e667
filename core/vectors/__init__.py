"""The public query API: types from `core.query`, and the `insights` and `outline` modules."""

from ..query.filters import Filter
from ..query.neighbors import Query
from ..query.vectors import Vectors
from ..query.view import Scored

__all__ = ["Filter", "Query", "Scored", "Vectors"]

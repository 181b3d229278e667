"""The `vocabulary` table, which exposes the served words to SQL clients."""

from collections.abc import Sequence

import numpy as np
import sqlalchemy as sa

from ..bulk import BulkInserter
from ..tables import vocabulary

_PAGE_SIZE = 10_000
_WORDS = BulkInserter(vocabulary)
_DELETE = vocabulary.delete().where(
    vocabulary.c.model_id == sa.bindparam("model"),
    vocabulary.c.word_id.in_(sa.bindparam("ids", expanding=True)),
)


def clear_words(connection: sa.Connection, model_id: int) -> None:
    connection.execute(vocabulary.delete().where(vocabulary.c.model_id == model_id))


def read_counts(connection: sa.Connection, model_id: int, word_count: int) -> np.ndarray:
    """Return int64[word_count], indexed by word id, with 0 for a word that has no row."""
    counts = np.zeros(word_count, np.int64)
    query = sa.select(vocabulary.c.word_id, vocabulary.c.count)
    query = query.where(vocabulary.c.model_id == model_id)
    for start in range(0, word_count, _PAGE_SIZE):
        page = query.where(vocabulary.c.word_id.between(start, start + _PAGE_SIZE - 1))
        for word_id, count in connection.execute(page).all():
            counts[word_id] = count
    return counts


def write_words(
    connection: sa.Connection,
    model_id: int,
    ids: Sequence[int],
    words: Sequence[str],
    counts: Sequence[int],
) -> None:
    """Replace the rows of `ids`. A word whose count is 0 is deleted."""
    connection.execute(_DELETE, {"model": model_id, "ids": ids})
    rows = [
        (model_id, id, word.replace("\0", "\ufffd"), count)  # PostgreSQL's text cannot hold NUL
        for id, word, count in zip(ids, words, counts, strict=True)
        if count
    ]
    _WORDS.insert_rows(connection, rows)

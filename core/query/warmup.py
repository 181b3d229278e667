"""Compiles the query kernels before the first request."""

import numpy as np

from ..settings import Settings
from ..state import array_names
from ..state.delta import Patch, StateDelta
from ..state.metadata import Metadata
from .vectors import Vectors


def compile_query_kernels() -> None:
    """Call each query kernel once, which compiles it or loads it from the cache."""
    ids, values = np.arange(3, dtype=np.int32), np.eye(3, dtype=np.float32)
    arrays: dict[str, np.ndarray] = {
        array_names.TOKEN_BYTES: np.frombuffer(b"abc", np.uint8),
        array_names.TOKEN_ENDS: np.arange(1, 4),
        **dict.fromkeys((array_names.TOKEN_COUNTS, array_names.WORD_COUNTS), np.ones(3, np.int64)),
        **dict.fromkeys(
            (array_names.TOKEN_ROWS, array_names.WORD_TOKENS, array_names.NGRAM_BUCKETS), ids
        ),
        **dict.fromkeys((array_names.SERVED_VECTORS, array_names.NGRAM_WEIGHTS), values),
    }
    metadata = Metadata(
        settings=Settings(vector_size=3, subwords=True, bucket=3, phrases=True).model_dump()
    )
    patches = {name: Patch(3, None, array) for name, array in arrays.items()}
    delta = StateDelta(
        metadata,
        {array_names.SERVED_VECTORS: Patch(3, np.arange(1), values[:1])},
        is_checkpoint=False,
    )
    vectors = Vectors.from_checkpoint(
        StateDelta(metadata, patches, is_checkpoint=True)
    ).apply_changes(delta)
    vectors.most_similar("a")
    vectors.most_similar_cosmul(["a", "ab"], prefix="b")
    vectors.vocabulary.build_unknown_word_error("d")
    vectors.sentence_vectors(["a b ab"])
    vectors.index.vectors.map_rows(np.asarray)

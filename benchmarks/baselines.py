"""Runs gensim with Wordgraft's tokens and settings, and converts its vectors."""

import io
import itertools
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from gensim.models import FastText, KeyedVectors, Word2Vec

from wordgraft.core import Settings, Vectors
from wordgraft.core.formats import read_vectors
from wordgraft.core.runtime.threads import get_cpu_count
from wordgraft.core.text.tokenizer import BOUNDARY, scan_texts

_SETTINGS_WITH_GENSIM_NAMES = {"vector_size", "window", "min_count", "sample", "epochs", "seed"}


def tokenize_documents(documents: Sequence[bytes]) -> list[list[str]]:
    """Return each document's tokens, from Wordgraft's tokenizer with default settings."""
    token_ids, token_lines = scan_texts(documents, Settings())
    tokens = np.array(token_lines.split("\n"), object)
    ids_by_document = np.split(token_ids, np.flatnonzero(token_ids == BOUNDARY) + 1)[:-1]
    return [tokens[ids[:-1]].tolist() for ids in ids_by_document]


@contextmanager
def create_token_file(documents: Sequence[bytes]) -> Iterator[str]:
    """Yield the path of a temporary file with one tokenized document per line.

    The baselines read this file, so their timings exclude tokenization.
    """
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        for batch in itertools.batched(documents, 10_000, strict=False):
            file.writelines(" ".join(tokens) + "\n" for tokens in tokenize_documents(batch))
        file.flush()
        yield file.name


def train_gensim(corpus_path: str, **wordgraft_settings: Any) -> Word2Vec:
    """Train the gensim model that corresponds to `wordgraft_settings`, on every core."""
    settings = Settings(**wordgraft_settings)
    is_hierarchical = settings.objective == "hierarchical"
    is_skipgram = settings.architecture == "skipgram"
    return (FastText if settings.subwords else Word2Vec)(
        corpus_file=corpus_path,
        sg=int(is_skipgram),
        hs=int(is_hierarchical),
        negative=0 if is_hierarchical else settings.negative,
        # The default learning rates of the original word2vec and fastText programs.
        alpha=0.025 if is_skipgram and not settings.subwords else 0.05,
        workers=get_cpu_count(),
        **settings.model_dump(include=_SETTINGS_WITH_GENSIM_NAMES),
    )


def create_keyed_vectors(words: Sequence[str], matrix: np.ndarray) -> KeyedVectors:
    """Return gensim's KeyedVectors with one row of `matrix` for each of `words`."""
    keyed_vectors = KeyedVectors(matrix.shape[1])
    keyed_vectors.add_vectors(words, matrix)
    return keyed_vectors


def serialize_vectors(keyed_vectors: KeyedVectors) -> bytes:
    """Return `keyed_vectors` in the word2vec binary format."""
    with tempfile.NamedTemporaryFile() as file:
        keyed_vectors.save_word2vec_format(file.name, binary=True)
        return Path(file.name).read_bytes()


def import_vectors(source: bytes | KeyedVectors) -> Vectors:
    """Return Wordgraft's Vectors for the contents of a vector file, or for gensim's vectors."""
    content = source if isinstance(source, bytes) else serialize_vectors(source)
    return Vectors.from_imported(read_vectors(io.BytesIO(content)))

"""Writes nearest neighbors as rules in Solr's synonym format."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import batched

import numpy as np
import regex

from ..query.filters import Filter
from ..query.neighbors import Query, run_queries
from ..query.view import ModelView
from ..state import array_names

_QUERY_BATCH_SIZE = 1000
_SOLR_SYNTAX = re.compile(r"[\\,=>#]")
_PHRASE_SEPARATOR = re.compile(r"(?<=[^_])_(?=[^_])")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1f]")
# Lucene's standard tokenizer emits no token for the listed letters on their own.
_TOKEN_CHARACTER = regex.compile(
    r"(?V1)[[\p{L}\p{Nd}]--[\u1885\u1886\u3006\uff9e\uff9f]]|(?P<emoji>\p{Emoji_Presentation})"
)
_REGIONAL_INDICATOR = regex.compile(r"\p{Regional_Indicator}")
_MAX_TERM_UTF16_BYTES = 2 * 255  # Lucene splits or skips longer tokens.


def write_synonyms(view: ModelView, rows: np.ndarray, k: int, min_score: float) -> Iterator[bytes]:
    """Yield a rule for each of `rows`, with up to `k` neighbors of cosine >= `min_score`.

    Rules are unidirectional, because the nearest-neighbor relation is not symmetric.
    """
    words, phrases = view.get_words(rows), _find_phrases(view, rows)
    terms = {word: _format_terms(word, word in phrases) for word in words if _is_analyzable(word)}
    excluded = tuple(word for word in words if word not in terms)
    limit = len(rows) if len(rows) < len(view) else None
    result_filter = Filter(restrict_vocab=limit, deny=excluded, min_score=min_score)
    for batch in batched(terms, _QUERY_BATCH_SIZE, strict=False):
        results = run_queries(view, [Query(word, topn=k, filter=result_filter) for word in batch])
        yield "".join(
            f"{terms[word]} => {', '.join(terms[other] for other in (word, *dict(neighbors)))}\n"
            for word, neighbors in zip(batch, results, strict=True)
            if neighbors
        ).encode()


def _find_phrases(view: ModelView, rows: np.ndarray) -> set[str]:
    """Return the words of `rows` that phrase detection created."""
    if array_names.PHRASE_TOKENS not in view.arrays:
        return set()
    is_phrase = np.isin(
        view.vocabulary.get_token_ids(rows), view.arrays[array_names.PHRASE_TOKENS].to_numpy()
    )
    return set(view.get_words(rows[is_phrase]))


def _is_analyzable(word: str) -> bool:
    """Return whether Lucene finds a token in `word`. If not, it rejects the entire file."""
    if len(word.encode("utf-16-le")) > _MAX_TERM_UTF16_BYTES or _CONTROL_CHARACTER.search(word):
        return False
    if word.isascii() and word.isalnum():
        return True
    # Lucene's Unicode tables are older than Python's, and it drops the letters that they lack.
    return any(
        not _REGIONAL_INDICATOR.match(match[0])
        if match["emoji"]
        else unicodedata.ucd_3_2_0.category(match[0]) != "Cn"
        for match in _TOKEN_CHARACTER.finditer(word)
    )


def _format_terms(word: str, is_phrase: bool) -> str:
    """Escape `word`. Unless `is_phrase`, `a_b` may be an identifier, so it gets both forms."""
    if word.isalnum():
        return word
    literal = " ".join(_SOLR_SYNTAX.sub(r"\\\g<0>", word).split())
    spaced = _PHRASE_SEPARATOR.sub(" ", literal)
    return spaced if is_phrase or spaced == literal else f"{spaced}, {literal}"

"""Tokenizes query texts against a snapshot's vocabulary."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from ..documents import Content
from ..runtime.jit import kernel
from ..text.encoder import BOUNDARY, encode_batches, tokenize_batch
from ..text.lexicon import Lexicon
from ..text.strings import PADDING, get_start_offset, select_strings
from ..text.tokenizer import normalize_word, split
from .view import ModelView

_UNDERSCORE = ord("_")
_PUNCTUATION = ',.;:!?()"'


@kernel
def _join_bigrams(
    data: np.ndarray, ends: np.ndarray, ids: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return one packed string per int32 id: `token_nexttoken`, or empty at a BOUNDARY."""
    bigram_ends, size = np.empty(len(ids), np.int64), 0
    for token_id in ids:
        if token_id != BOUNDARY:
            size += 2 * (ends[token_id] - get_start_offset(ends, token_id)) + 2
    bigrams, offset = np.zeros(size + len(PADDING), np.uint8), 0
    for i in range(len(ids)):
        if ids[i] != BOUNDARY and ids[i + 1] != BOUNDARY:
            for token_id in (ids[i], ids[i + 1]):
                for source_offset in range(get_start_offset(ends, token_id), ends[token_id]):
                    bigrams[offset] = data[source_offset]
                    offset += 1
                bigrams[offset] = _UNDERSCORE
                offset += 1
            offset -= 1
        bigram_ends[i] = offset
    return bigrams, bigram_ends


@kernel
def _merge_phrases(ids: np.ndarray, phrase_ids: np.ndarray) -> np.ndarray:
    """Replace int32 `ids[i:i + 2]` with `phrase_ids[i]` unless that is -1, greedily, in place."""
    output_index = index = 0
    while index < len(ids):
        is_phrase = phrase_ids[index] >= 0
        ids[output_index] = phrase_ids[index] if is_phrase else ids[index]
        output_index, index = output_index + 1, index + 1 + is_phrase
    return ids[:output_index]


def preserve_known_words(view: ModelView, content: Content) -> Content:
    """Return `content` as tokens if it has a served word that the tokenizer would alter.

    Such words, for example `SKU-7a` or `c++`, stay intact. Other content is returned unchanged.
    """
    if not isinstance(content, str):
        return content
    fields = content.split()
    forms = {form for field in set(fields) for form in (field, field.strip(_PUNCTUATION))}
    candidates = [
        form for form in forms if not form.isalnum() or normalize_word(form, view.settings) != form
    ]
    rows = view.find_rows(candidates)
    preserved = {form for form, row in zip(candidates, rows, strict=True) if row >= 0}
    if not preserved:
        return content

    def select_form(field: str) -> str:
        stripped = field.strip(_PUNCTUATION)
        return stripped if stripped in preserved and field not in preserved else field

    tokens: list[str] = []
    for is_preserved, run in groupby(map(select_form, fields), preserved.__contains__):
        words = list(run)
        tokens += words if is_preserved else split(" ".join(words), view.settings)
    return tokens


def encode_contents(view: ModelView, contents: Sequence[Content]) -> tuple[Lexicon, np.ndarray]:
    """Return a new lexicon of the tokens of `contents`, and `contents` as ids in it.

    Served phrases are merged, and BOUNDARY follows each document.
    """
    lexicon = Lexicon.create_empty()
    ids = encode_batches(tokenize_batch(contents, view.settings), lexicon, add_missing=True)
    if view.settings.phrases and len(lexicon):
        data, ends = _join_bigrams(lexicon.data, lexicon.ends, ids)
        phrase_offsets = np.flatnonzero(view.vocabulary.find_packed_rows(data, ends) >= 0)
        phrases, local_ids = select_strings(data, ends, phrase_offsets)
        lexicon_ids = lexicon.find_packed(phrases.data, phrases.ends, add_missing=True)
        phrase_ids = np.full(len(ids), -1, np.int32)
        phrase_ids[phrase_offsets] = lexicon_ids[local_ids]
        ids = _merge_phrases(ids, phrase_ids)
    return lexicon, ids

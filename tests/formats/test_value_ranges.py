"""Imports with extreme values are either rejected or produce finite results."""

import io
import struct

import numpy as np
import pytest

from tests.shared_data import get_data_file
from wordgraft.core import InvalidInput, Model, Settings, Vectors
from wordgraft.core.formats import fasttext, read_vectors, word2vec_binary, word2vec_text
from wordgraft.core.formats.value_range import MAX_MAGNITUDE
from wordgraft.core.index.array_utils import normalize_vectors
from wordgraft.core.vectors.insights import word_map

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

VALUES = np.random.default_rng(0).uniform(-1, 1, (40, 8))
WORDS = [f"w{index}" for index in range(len(VALUES))]
DOCUMENTS = np.random.default_rng(1).choice([*WORDS, "new"], (60, 30)).tolist()


def encode_glove(values):
    rows = zip(WORDS, np.float32(values), strict=True)
    return "".join(f"{word} {' '.join(map(str, row))}\n" for word, row in rows).encode()


def encode_word2vec(values):
    return b"%d %d\n" % values.shape + encode_glove(values)


def encode_binary(values):
    rows = zip(WORDS, np.float32(values), strict=True)
    return b"%d %d\n" % values.shape + b"".join(
        f"{word} ".encode() + row.tobytes() for word, row in rows
    )


def encode_fasttext(values, ngram_weights=VALUES, words=WORDS):
    vector_size, bucket_count = values.shape[1], len(ngram_weights)
    return b"".join(
        [
            fasttext.MAGIC,
            struct.pack("<ii24xiiii12x", 12, vector_size, 2, bucket_count, 3, 6),
            struct.pack("<iii8xq", len(words), len(words), 0, -1),
            *(word.encode() + struct.pack("<xqx", 5) for word in words),
            struct.pack("<?qq", False, len(words) + bucket_count, vector_size),
            np.float32([*values, *ngram_weights]).tobytes(),
        ]
    )


def encode_fasttext_ngrams(ngram_weights):
    return encode_fasttext(VALUES, ngram_weights)


def scale_rows(rows, factor):
    values = VALUES.copy()
    values[rows] *= factor
    return values


def import_model(data, **settings):
    model = Model(Settings(min_count=1, **settings), threads=1)
    model.import_vectors(read_vectors(io.BytesIO(data)))
    return model


@pytest.mark.parametrize("value", [3e38, -2e12])
@pytest.mark.parametrize(
    ("encode_file", "location"),
    [
        (encode_glove, "'w30' at line 31"),
        (encode_word2vec, "'w30' at line 32"),
        (encode_binary, "'w30' at record 31"),
        (encode_fasttext, "'w30' at entry 31"),
        (encode_fasttext_ngrams, "n-gram bucket 30"),
    ],
)
def test_out_of_range_value_is_rejected_with_location(encode_file, location, value, monkeypatch):
    for module in (word2vec_text, word2vec_binary, fasttext):
        monkeypatch.setattr(module, "CHUNK_BYTES", 256)
    values = VALUES.copy()
    values[30, 2] = value
    with pytest.raises(InvalidInput, match=f"{location} has a value of magnitude"):
        read_vectors(io.BytesIO(encode_file(values)))
    rescaled = read_vectors(io.BytesIO(encode_file(values)), rescale=True)
    assert np.abs(rescaled.vectors).max() <= MAX_MAGNITUDE * 1.001


def test_rescale_preserves_directions_and_valid_rows_and_rejects_nan():
    values = np.float32(scale_rows(30, 3e38))
    rescaled = read_vectors(io.BytesIO(encode_binary(values)), rescale=True).vectors
    np.testing.assert_allclose(normalize_vectors(rescaled), normalize_vectors(values), atol=1e-6)
    assert np.array_equal(rescaled[:30], values[:30])
    with pytest.raises(InvalidInput, match="record 31 is not finite"):
        read_vectors(io.BytesIO(encode_binary(scale_rows(30, np.nan))), rescale=True)


@pytest.mark.parametrize(
    ("encode_file", "settings"),
    [
        (encode_binary, {}),
        (encode_binary, {"architecture": "ivlbl"}),
        (encode_binary, {"architecture": "glove"}),
        (encode_fasttext, {"objective": "negative"}),
        (encode_fasttext_ngrams, {}),
    ],
)
@pytest.mark.parametrize("rows", [np.s_[:], np.s_[:1], np.s_[5:]], ids=["all", "one", "most"])
@pytest.mark.parametrize("factor", [0, 1e-43, 1e-29, 1e-8, MAX_MAGNITUDE])
def test_training_after_accepted_import_produces_finite_results(
    factor, rows, encode_file, settings
):
    model = import_model(encode_file(scale_rows(rows, factor)), **settings)
    report = model.update(DOCUMENTS)
    vectors = model.vectors
    results = vectors.most_similar("new") + vectors.predict("w0 w9 _ new")
    assert len(results) == 20
    assert np.isfinite([score for _, score in results]).all()
    assert np.isfinite([drift.distance for drift in report.drifted_words]).all()
    assert np.isfinite([(point.x, point.y) for point in word_map(vectors, "w0")]).all()
    assert np.isfinite(vectors.sentence_vectors(["w0 w9 new"])).all()
    assert np.isfinite(vectors.embedding_layer().weights).all()


def test_fasttext_end_of_sentence_has_no_ngrams():
    words = ["<s/>", "</s>", "a</s>", *WORDS[3:]]
    model = import_model(encode_fasttext(VALUES, words=words))
    equals_input_row = (model.vectors[words] == np.float32(VALUES)).all(axis=1)
    assert np.flatnonzero(equals_input_row).tolist() == [1]
    model.update([["w5", "</s>", "w6"]])
    assert normalize_vectors(model.vectors["</s>"]) @ normalize_vectors(VALUES[1]) > 0.99


def test_fasttext_end_of_sentence_matches_the_vec_file():
    name = "crime-and-punishment"
    bin_vectors, vec_vectors = (
        Vectors.from_imported(read_vectors(io.BytesIO(path.read_bytes())))
        for path in (get_data_file(f"formats/{name}.bin"), get_data_file(f"formats/{name}.vec"))
    )
    np.testing.assert_allclose(bin_vectors["</s>"], vec_vectors["</s>"], rtol=1e-4)

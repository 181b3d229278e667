import gzip
import io
import struct
import tracemalloc

import numpy as np
import pytest

from tests.shared_data import get_data_file, import_gensim_models
from wordgraft.core import InvalidInput, Vectors
from wordgraft.core.formats import read_vectors, word2vec_binary, word2vec_text
from wordgraft.core.text.ngrams import compute_ngram_buckets
from wordgraft.core.text.strings import pack_strings

WORD2VEC_TEXT = "3 2\nelm 1 0\ncafé -0.5 2.5e-3\noak 0 1\n".encode()
OOV_WORDS = ["goverrnment", "landlady", "x", "наказанием", "猫", "🙂ok"]


def load_vectors(data, format=None):
    return Vectors.from_imported(read_vectors(io.BytesIO(data), format))


def load_vector_dict(data, format=None):
    vectors = load_vectors(data, format)
    return {word: vectors[word].tolist() for word in vectors}


def encode_binary_records(*rows, declared_count=None, terminator=b"\n"):
    header = b"%d %d\n" % (
        len(rows) if declared_count is None else declared_count,
        len(rows[0]) - 1,
    )
    return header + b"".join(
        word + b" " + np.float32(row).tobytes() + terminator for word, *row in rows
    )


@pytest.fixture(params=[41, 1 << 20], ids=["small chunks", "single chunk"])
def patch_chunk_size(request, monkeypatch):
    for module in (word2vec_text, word2vec_binary):
        monkeypatch.setattr(module, "CHUNK_BYTES", request.param)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("word2vec_pre_kv_c", {}),
        ("high_precision.kv.txt", {}),
        ("crime-and-punishment.vec", {}),
        ("lee_fasttext.vec", {}),
        ("toy-model.vec", {}),
        ("euclidean_vectors.bin", {"binary": True}),
        ("high_precision.kv.bin", {"binary": True}),
        ("test_glove.txt", {"no_header": True}),
    ],
)
def test_reference_files_match_gensim(name, options):
    path = get_data_file(f"formats/{name}")
    expected = import_gensim_models().KeyedVectors.load_word2vec_format(path, **options)
    for data in (path.read_bytes(), gzip.compress(path.read_bytes(), 1)):
        actual = load_vectors(data)
        assert actual.index_to_key == expected.index_to_key
        assert np.array_equal(actual[actual.index_to_key], expected.vectors)


def assert_fasttext_matches_gensim(path):
    actual, expected = (
        load_vectors(path.read_bytes()),
        import_gensim_models().fasttext.load_facebook_vectors(path),
    )
    assert sorted(actual) == sorted(expected.index_to_key)
    # gensim adds n-grams to "</s>", unlike fastText.
    words = [word for word in expected.index_to_key if word != "</s>"]
    words += OOV_WORDS if expected.bucket else []
    np.testing.assert_allclose(actual[words], expected[words], atol=1e-6, rtol=1e-5)
    assert actual.entry(words[0])[1] == expected.get_vecattr(words[0], "count")


@pytest.mark.parametrize("name", ["crime-and-punishment", "lee_fasttext_new", "toy-model"])
def test_fasttext_models_match_gensim(name):
    assert_fasttext_matches_gensim(get_data_file(f"formats/{name}.bin"))


def write_fasttext_model(output_directory, **options):
    sentences = [["the", "café", "is", "open"], ["the", "猫", "is", "in"]]
    model = import_gensim_models().FastText(
        sentences, vector_size=3, min_count=1, workers=1, **({"bucket": 20} | options)
    )
    import_gensim_models().fasttext.save_facebook_model(model, str(output_directory / "model.bin"))
    return output_directory / "model.bin"


@pytest.mark.parametrize("options", [{"min_n": 1, "max_n": 2}, {"max_n": 0, "bucket": 0}])
def test_nondefault_fasttext_ngram_settings_match_gensim(options, tmp_path):
    assert_fasttext_matches_gensim(write_fasttext_model(tmp_path, **options))


@pytest.mark.parametrize(("min_n", "max_n"), [(3, 6), (1, 1), (1, 10), (5, 5)])
def test_ngram_hashes_match_gensim(min_n, max_n):
    buckets, ends = compute_ngram_buckets(
        *pack_strings([word.encode() for word in OOV_WORDS]), min_n, max_n, 2_000_000
    )
    for word, actual in zip(OOV_WORDS, np.split(buckets, ends[:-1]), strict=True):
        assert actual.tolist() == import_gensim_models().fasttext.ft_ngram_hashes(
            word, min_n, max_n, 2_000_000
        )


@pytest.mark.parametrize(
    "data",
    [
        WORD2VEC_TEXT.replace(b"\n", b" \n"),
        WORD2VEC_TEXT.replace(b"\n", b"\r\n"),
        WORD2VEC_TEXT.replace(b"\n", b"\r"),
        WORD2VEC_TEXT.replace(b" ", b"\t"),
        WORD2VEC_TEXT.replace(b" ", b"   ").replace(b"e-3", b"E-03").replace(b"-0.5", b"-.5"),
        b"\xef\xbb\xbf" + WORD2VEC_TEXT,
        b"\n" + WORD2VEC_TEXT.replace(b"\n", b"\n\n") + b" \n",
        WORD2VEC_TEXT.rstrip(),
        WORD2VEC_TEXT[4:],
        b"\xef\xbb\xbf" + WORD2VEC_TEXT[4:],
        gzip.compress(WORD2VEC_TEXT[:9]) + gzip.compress(WORD2VEC_TEXT[9:]),
        encode_binary_records((b"elm", 1, 0), ("café".encode(), -0.5, 2.5e-3), (b"oak", 0, 1)),
        encode_binary_records(
            (b"elm", 1, 0), ("café".encode(), -0.5, 2.5e-3), (b"oak", 0, 1), terminator=b""
        ),
    ],
)
def test_format_variants_parse_to_equal_vectors(data, patch_chunk_size):
    assert load_vector_dict(data) == {
        "elm": [1, 0],
        "café": [-0.5, np.float32(2.5e-3)],
        "oak": [0, 1],
    }


def test_reader_handles_short_reads():
    class SingleByteReader(io.BytesIO):
        def read(self, size):
            return super().read(min(size, 1))

    assert read_vectors(SingleByteReader(gzip.compress(WORD2VEC_TEXT))).vectors.shape == (3, 2)


def test_duplicate_word_retains_first_vector():
    data = b"4 2\nelm 1 0\noak 0 1\nelm 1 1\nash 2 2\n"
    assert load_vector_dict(data) == {"elm": [1, 0], "oak": [0, 1], "ash": [2, 2]}
    (note,) = read_vectors(io.BytesIO(data)).notes
    assert "'elm' at line 4" in note and "duplicate" in note


@pytest.mark.parametrize("header", [b"3 2\n", b""])
def test_words_may_contain_spaces(header):
    actual = load_vector_dict(header + b"ice tea 1 0\n. . . 1 1\n7 up 0 1\n")
    assert actual == {"ice tea": [1, 0], ". . .": [1, 1], "7 up": [0, 1]}


def test_explicit_format_overrides_detection():
    assert load_vector_dict(b"1 1\n7 5\n") == {"7": [5]}
    assert load_vector_dict(b"1 1\n7 5\n", "glove") == {"1": [1], "7": [5]}
    assert load_vector_dict(b"1 1\na 1234", "word2vec-binary") == {
        "a": list(struct.unpack("<f", b"1234"))
    }


@pytest.mark.parametrize(
    ("data", "location"),
    [
        (encode_binary_records((b"elm", 1, 0), (b"caf\xc3", 1, 1), (b"oak", 0, 1)), "record 2"),
        (b"elm 1 0\n" + "я".encode() * 49 + b"\xd1 1 1\noak 0 1\n", "line 2"),
        (b"elm 1 0\n" + b"x" * 1001 + b" 1 1\noak 0 1\n", "line 2"),
    ],
)
def test_invalid_word_is_skipped_and_reported(data, location):
    assert load_vector_dict(data) == {"elm": [1, 0], "oak": [0, 1]}
    (note,) = read_vectors(io.BytesIO(data)).notes
    assert location in note


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"3 2\nelm 1 0\noak 0 1\n", "declares 3 .* has 2"),
        (b"1 2\nelm 1 0\noak 0 1\n", "declares 1 .* has 2"),
        (b"999999999999 2\nelm 1 0\noak 0 1\n", "declares 999999999999 .* has 2"),
        (
            encode_binary_records((b"elm", 1, 0), (b"oak", 0, 1), declared_count=3),
            "declares 3 .* has 2",
        ),
        (
            encode_binary_records((b"elm", 1, 0), (b"oak", 0, 1), declared_count=1),
            "declares 1 .* has 2",
        ),
        (
            encode_binary_records((b"elm", 1, 0), (b"oak", 0, 1))[:-3],
            "declares 2 .* has 1 .* truncated",
        ),
        (
            encode_binary_records((b"elm", 1, 0), (b"oak", np.nan, 1)),
            "'oak' at record 2 is not finite",
        ),
        (b"2 2\nelm nan 0\noak 0 1\n", "Line 2 has 'nan'"),
        (b"2 2\r\nelm 1 0\r\n\r\noak 0 -inf\r\n", "Line 4 has '-inf'"),
        (b"elm 1 0\noak 0 1e39\n", "Line 2 has '1e39'"),
        (b"elm 1,5 0\n", "Line 1 has '1,5'"),
        (b"elm 1 0\noak 1.2.3 1\n", "Line 2 has '1.2.3'"),
        ("2 2\nelm 1\ncafé 0 1\n".encode(), "Line 2 has 1 numbers .* expected 2"),
        (b"2 2\nelm 1 0\noak 0 1 5\n", "Line 3 has 3 numbers"),
        (b"elm 1 0\n" * 50 + b"oak\n", "Line 51 has 0 numbers"),
        (b"1 999999999\nelm 1\n", "got 999999999"),
        (b"elm,1,0\n", "Line 1 is neither"),
        (WORD2VEC_TEXT.decode().encode("latin-1"), "line 3 is not UTF-8"),
        (WORD2VEC_TEXT.decode().encode("utf-16"), "UTF-16"),
        (gzip.compress(WORD2VEC_TEXT)[:-5], "gzip"),
        (b"elm 1\n" + b"x" * (3 << 20), "line exceeds"),
        (b"0 5\n", "no vectors"),
        (b"", "no vectors"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_malformed_file_raises_invalid_input_with_cause(data, message):
    with pytest.raises(InvalidInput, match=message):
        load_vectors(data)


def test_error_line_number_is_correct_across_chunks(patch_chunk_size):
    with pytest.raises(InvalidInput, match="Line 101 "):
        load_vectors(b"elm 1 0\r\n" * 100 + b"oak 1\r\n")


def test_declared_row_count_does_not_preallocate_memory():
    load_vectors(WORD2VEC_TEXT)
    tracemalloc.start()
    with pytest.raises(InvalidInput):
        load_vectors(b"500000000 2\nelm 1 0\n")
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 5_000_000


def test_mixed_case_file_disables_lowercasing():
    vectors = load_vectors(b"Apple 1 0\napple 0 1\nParis 1 1\n")
    assert vectors["Apple"].tolist() == [1, 0] and "paris" not in vectors
    assert "Elm" in load_vectors(WORD2VEC_TEXT)


def test_fuzzed_files_parse_or_raise_invalid_input(tmp_path):
    seed_files = [
        WORD2VEC_TEXT,
        WORD2VEC_TEXT[4:],
        gzip.compress(WORD2VEC_TEXT, mtime=0),
        write_fasttext_model(tmp_path).read_bytes(),
    ]
    seed_files.append(encode_binary_records((b"elm", 1, 0), (b"oak", 0.3, 1), (b"ash", -7, 1)))
    rng, accepted_count = np.random.default_rng(0), 0
    for iteration in range(5000):
        data = bytearray(seed_files[iteration % len(seed_files)])
        for _ in range(rng.integers(1, 4)):
            offset, candidate_bytes = (
                rng.integers(len(data) + 1),
                list(b"\0\xff\x7f\n\r \t-+.e019" + rng.bytes(6)),
            )
            data[offset : offset + rng.choice([0, 1, 1, 1, 4])] = rng.choice(
                candidate_bytes, rng.choice([0, 1, 1, 4])
            ).tolist()
        try:
            vectors = load_vectors(bytes(data))
        except InvalidInput:
            continue
        accepted_count += 1
        assert len(set(vectors)) == len(vectors) > 0
        assert np.isfinite(vectors[vectors.index_to_key]).all()
    assert 200 < accepted_count < 4000

import csv
import io
import json
import re
import zipfile

import numpy as np
import pytest
import safetensors.numpy

from tests.query.snapshots import build_snapshot, make_clustered_vectors, make_words
from tests.shared_data import import_gensim_models
from wordgraft.core import InvalidInput, Vectors
from wordgraft.core.formats import (
    EXPORT_FORMATS,
    blocks,
    export,
    read_safetensors,
    read_vectors,
    value_range,
    word2vec_text,
)

WORDS = ["año", "c++", "gone", "猫", '"<b>', *make_words(200)]
MATRIX = make_clustered_vectors(len(WORDS), 7)
COUNTS = np.array([5, 900, 0, 7, 7, *range(10, 210)])
VECTORS = build_snapshot(WORDS, MATRIX, COUNTS)
ROWS_BY_COUNT = np.argsort(-COUNTS, kind="stable")[:-1]
WORDS_BY_COUNT = [WORDS[row] for row in ROWS_BY_COUNT]


@pytest.fixture(autouse=True)
def use_small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "_BLOCK_ELEMENTS", 500)
    monkeypatch.setattr(word2vec_text, "_MIN_ELEMENTS_PER_THREAD", 100)


def export_bytes(format, vectors=VECTORS, **options):
    return b"".join(export(vectors, format, **options))


@pytest.mark.parametrize(
    ("format", "options"),
    [("word2vec", {}), ("word2vec-binary", {"binary": True}), ("glove", {"no_header": True})],
)
def test_export_round_trips_through_gensim(format, options, tmp_path):
    (path := tmp_path / "vectors").write_bytes(export_bytes(format))
    gensim_vectors = import_gensim_models().KeyedVectors.load_word2vec_format(path, **options)
    assert gensim_vectors.index_to_key == WORDS_BY_COUNT
    assert np.array_equal(gensim_vectors.vectors, MATRIX[ROWS_BY_COUNT])
    assert np.array_equal(
        read_vectors(io.BytesIO(export_bytes(format, limit=9))).vectors, MATRIX[ROWS_BY_COUNT[:9]]
    )


@pytest.fixture
def disable_magnitude_limit(monkeypatch):
    monkeypatch.setattr(value_range, "MAX_MAGNITUDE", np.inf)


def test_finite_float32_round_trips_through_text(disable_magnitude_limit):
    random_floats = (
        np.random.default_rng(0).integers(2**32, size=100_000, dtype=np.uint32).view("f4")
    )
    boundary_values = np.float32(
        [*10.0 ** np.arange(-45, 39), *2.0 ** np.arange(-149, 128), 7.038531e-26]
    )
    adjacent_values = [
        np.nextafter(boundary_values, np.float32(direction)) for direction in (0, np.inf)
    ]
    values = np.concatenate(
        [boundary_values, *adjacent_values, np.float32([0, -0.0, 3.4028235e38]), random_floats]
    )
    values = values[np.isfinite(values)][:100_000].reshape(-1, 100)
    text = export_bytes("glove", build_snapshot(make_words(len(values)), values))
    parsed_values = np.float32([list(map(float, line.split()[1:])) for line in text.splitlines()])
    assert parsed_values.tobytes() == values.tobytes()
    assert read_vectors(io.BytesIO(text)).vectors.tobytes() == values.tobytes()


def test_floats_use_shortest_representation():
    vectors = build_snapshot(["a"], [[0.1, -2.5, 0, 100, 1e-5, 1e-7, 1e9, 123456.79]])
    assert export_bytes("glove", vectors) == b"a 0.1 -2.5 0 100 0.00001 1e-07 1e+09 123456.79\n"


def test_long_decimal_parsing_matches_python_float(disable_magnitude_limit):
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=300) * 10.0 ** rng.integers(-50, 37, 300)
    fields = [
        format_spec % number for number in numbers for format_spec in ("%.25e", "%.70f", "%+g")
    ]
    (row,) = read_vectors(io.BytesIO(" ".join(["a", *fields]).encode())).vectors
    assert np.array_equal(row, np.float32(list(map(float, fields))))


def test_export_round_trips_through_safetensors_library():
    tensors = safetensors.numpy.load(export_bytes("safetensors"))
    assert json.loads(bytes(tensors["words"])) == WORDS_BY_COUNT
    assert np.array_equal(tensors["vectors"], MATRIX[ROWS_BY_COUNT])
    assert np.array_equal(tensors["counts"], COUNTS[ROWS_BY_COUNT])


def test_read_safetensors_restores_exported_words_vectors_and_counts(tmp_path):
    (path := tmp_path / "model.safetensors").write_bytes(export_bytes("safetensors"))
    restored = Vectors.from_imported(read_safetensors(path))
    assert restored.page(limit=len(WORDS))[0] == [
        (WORDS[row], COUNTS[row]) for row in ROWS_BY_COUNT
    ]
    assert np.array_equal(restored[WORDS_BY_COUNT], MATRIX[ROWS_BY_COUNT])


def test_embedding_layer_export_has_stable_ids_and_reserved_rows():
    tensors, layer = (
        safetensors.numpy.load(export_bytes("embedding-layer")),
        VECTORS.embedding_layer(),
    )
    assert json.loads(bytes(tensors["tokens"])) == [None, None, "año", "c++", None, *WORDS[3:]]
    assert np.array_equal(tensors["weight"], layer.weights)
    ids = layer.ids(["AÑO", "gone", "nothing", "猫"])
    assert ids.tolist() == [2, 1, 1, 5] and layer.token_to_id["猫"] == 5
    assert np.array_equal(layer.weights[ids[[0, 3]]], MATRIX[[0, 3]])
    assert not layer.weights[0].any()
    np.testing.assert_allclose(
        layer.weights[[1, 4]], [MATRIX[ROWS_BY_COUNT].mean(axis=0)] * 2, atol=1e-5
    )


def test_projector_archive_contains_vectors_and_metadata():
    with zipfile.ZipFile(io.BytesIO(export_bytes("projector"))) as archive:
        values = np.loadtxt(archive.open("vectors.tsv"), np.float32, delimiter="\t")
        labels = archive.read("metadata.tsv").decode().splitlines()
    assert np.array_equal(values, MATRIX[ROWS_BY_COUNT])
    words = [f"'{word}" if word.startswith('"') else word for word in WORDS]
    assert labels == ["word\tcount", *(f"{words[row]}\t{COUNTS[row]}" for row in ROWS_BY_COUNT)]


def test_projector_labels_escape_formulas_and_control_characters():
    formulas = ['=HYPERLINK("x")', "@SUM(A1)", "+1+1", "-2+3", " =1", "\uff1d1", '"open']
    expected = {word: f"'{word}" for word in formulas}
    expected |= {word: word for word in ["ice tea", "a=b", 'x"y', " ", "猫", "👩\u200d💻"]}
    expected |= {"\x1b[2J": r"\x1b[2J", "\t=1": r"\t=1", "a\r\n=1": r"a\r\n=1", "\0": r"\x00"}
    expected |= {"a\x85b": r"a\x85b", "a\u2028b": r"a\u2028b", "\u202eb": r"\u202eb"}
    vectors = build_snapshot(list(expected), make_clustered_vectors(len(expected), 2))
    with zipfile.ZipFile(io.BytesIO(export_bytes("projector", vectors))) as archive:
        metadata = archive.read("metadata.tsv").decode()
        assert len(archive.read("vectors.tsv").splitlines()) == len(expected)
    records = csv.DictReader(metadata.splitlines(keepends=True), dialect="excel-tab")
    assert [record["word"] for record in records] == list(expected.values())


def test_synonyms_are_escaped_for_solr():
    words = ["#a,b", "c=>d\\", "ice tea", "far"]
    vectors = build_snapshot(words, [[1, 0], [1, 0.1], [1, 0.3], [-1, 0]])
    assert export_bytes("synonyms", vectors, k=1).decode().splitlines() == [
        r"\#a\,b => \#a\,b, c\=\>d\\",
        r"c\=\>d\\ => c\=\>d\\, \#a\,b",
        r"ice tea => ice tea, c\=\>d\\",
    ]
    assert export_bytes("synonyms", vectors, min_score=0.999) == b""


@pytest.mark.parametrize("word", ["ice tea", "a\tb", "two\nlines"])
@pytest.mark.parametrize("format", sorted({*EXPORT_FORMATS} - {"projector"}))
def test_word_with_whitespace_is_exported_or_rejected_by_format(format, word):
    vectors = build_snapshot(["milk", word], [[1, 0], [1, 0.1]])
    if format in ("word2vec", "word2vec-binary", "glove"):
        with pytest.raises(InvalidInput, match=re.escape(repr(word))):
            export(vectors, format)
    else:
        expected = " ".join(word.split()) if format == "synonyms" else json.dumps(word)
        assert expected.encode() in export_bytes(format, vectors)


def test_empty_vocabulary_exports_valid_files():
    empty_snapshot = build_snapshot([], np.empty((0, 3)))
    assert (
        export_bytes("word2vec", empty_snapshot)
        == export_bytes("word2vec-binary", empty_snapshot)
        == b"0 3\n"
    )
    assert safetensors.numpy.load(export_bytes("safetensors", empty_snapshot))["vectors"].shape == (
        0,
        3,
    )
    assert not safetensors.numpy.load(export_bytes("embedding-layer", empty_snapshot))[
        "weight"
    ].any()

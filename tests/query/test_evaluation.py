import numpy as np
import pytest

from tests.query.snapshots import build_keyed_vectors, build_snapshot
from tests.shared_data import get_data_file
from wordgraft.core import InvalidInput
from wordgraft.core.evaluation import evaluate, evaluate_analogies, evaluate_word_pairs

VECTORS = build_snapshot(
    ["man", "woman", "king", "queen", "café"],
    [[1, 0, 0], [0, 1, 0], [1, 0, 1], [0, 1, 1], [-1, -2, 0.5]],
)
PAIRS_TSV = "man\tking\t8.5\nman\twoman\t4\ncafé\tqueen\t0.5\nking\tqueen\t3\nman\tmoon\t1\n"


@pytest.mark.parametrize("mixed_case", [False, True])
def test_analogy_scores_match_gensim(mixed_case, tmp_path):
    lines = get_data_file("eval/questions-words.txt").read_text().splitlines()
    lines = [line for i, line in enumerate(lines) if i % 10 == 0 or line[0] == ":"]
    (path := tmp_path / "questions.txt").write_text("\n".join(lines))
    rng, word_vectors = np.random.default_rng(0), {}
    for line in lines:
        if line[0] == ":":
            offset = rng.normal(size=24)
            continue
        a, b, c, d = line.lower().split()
        for first, second in [(a, b), (c, d)]:
            word_vectors.setdefault(first, rng.normal(size=24))
            word_vectors.setdefault(second, word_vectors[first] + offset + rng.normal(0, 0.7, 24))
    if mixed_case:
        word_vectors |= {
            word.title(): value + rng.normal(0, 0.3, 24) for word, value in word_vectors.items()
        }
    words = rng.permutation(list(word_vectors)).tolist()
    matrix, vocabulary_limit = (
        np.float32([word_vectors[word] for word in words]),
        len(words) * 4 // 5,
    )

    result = evaluate(build_snapshot(words, matrix), path, vocabulary_limit)
    accuracy, sections = build_keyed_vectors(words, matrix).evaluate_word_analogies(
        path, vocabulary_limit
    )
    assert 0.1 < accuracy < 0.9 and result.coverage < 1
    assert result.accuracy == pytest.approx(accuracy)
    assert {
        name: (section.correct, section.covered - section.correct)
        for name, section in result.sections.items()
    } == {
        section["section"]: (len(section["correct"]), len(section["incorrect"]))
        for section in sections[:-1]
    }


@pytest.mark.parametrize("name", ["wordsim353", "simlex999", "men", "umnsrs_sim"])
def test_word_pair_scores_match_gensim(name):
    path = get_data_file(f"eval/{name}.tsv")
    words = list(dict.fromkeys(path.read_text().split()))
    matrix = np.random.default_rng(0).normal(size=(len(words), 10)).astype(np.float32)
    result = evaluate(build_snapshot(words, matrix), path, 400)
    pearson, spearman, oov_percent = build_keyed_vectors(words, matrix).evaluate_word_pairs(
        path, restrict_vocab=400
    )
    assert result.spearman == pytest.approx(spearman[0], abs=1e-4)
    assert result.pearson == pytest.approx(pearson[0], abs=1e-5)
    assert result.coverage == pytest.approx(1 - oov_percent / 100)


@pytest.mark.parametrize(
    "contents",
    [
        "\ufeff" + PAIRS_TSV.replace("\n", "\r\n\r\n"),
        "# ratings\nWord 1,Word 2,Human (mean)\n" + PAIRS_TSV.replace("\t", ","),
        PAIRS_TSV.replace("\t", ";").replace(".", ",") + ";;\n",
        PAIRS_TSV.replace("\t", "  ").upper(),
        PAIRS_TSV.replace("\t", "\t\t").replace("é", "e\u0301"),
        PAIRS_TSV.replace("man\t", '"man"\t').replace('wo"man"', "woman").replace("\n", "\t\t\n"),
    ],
)
def test_word_pair_format_variants_produce_equal_scores(contents, tmp_path):
    (tmp_path / "canonical").write_bytes(PAIRS_TSV.encode())
    (tmp_path / "variant").write_bytes(contents.encode())
    expected = evaluate_word_pairs(VECTORS, tmp_path / "canonical")
    assert (expected.covered, expected.total, expected.spearman) == (4, 5, pytest.approx(0.8))
    assert evaluate(VECTORS, tmp_path / "variant") == expected


@pytest.mark.parametrize("separator", [" ", "\t", ","])
def test_analogy_section_headers_are_optional(separator, tmp_path):
    text = "Man woman king queen\r\nman woman king café\r\nsun moon king queen\r\n"
    (path := tmp_path / "dataset.txt").write_bytes(text.replace(" ", separator).encode("utf-8-sig"))
    score = evaluate(VECTORS, path)
    assert (score.correct, score.covered, score.total, score.accuracy) == (1, 2, 3, 0.5)


def test_score_is_none_at_zero_coverage(tmp_path):
    (path := tmp_path / "dataset.txt").write_text("p q r s\n")
    assert evaluate(VECTORS, path).accuracy is None
    path.write_text("p q 1\n")
    assert evaluate(VECTORS, path).spearman is None


@pytest.mark.parametrize(
    ("evaluator", "contents", "message"),
    [
        (evaluate_word_pairs, (PAIRS_TSV + "man\tking\tlots\n").encode(), "Line 6"),
        (evaluate_word_pairs, PAIRS_TSV.encode("utf-16"), "not UTF-8"),
        (evaluate_word_pairs, ("man\tking\tn/a\n" + PAIRS_TSV).encode(), "Line 1"),
        (evaluate_word_pairs, b"", "no word pairs"),
        (evaluate_analogies, b": family\na b c d\na b c\n", "Line 3"),
        (evaluate_analogies, PAIRS_TSV.encode(), "no analogies"),
    ],
)
def test_malformed_file_raises_invalid_input_with_cause(evaluator, contents, message, tmp_path):
    (path := tmp_path / "dataset.txt").write_bytes(contents)
    with pytest.raises(InvalidInput, match=message):
        evaluator(VECTORS, path)

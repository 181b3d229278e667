"""Validates the synonyms export with Lucene's SolrSynonymParser."""

import lzma
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.query.snapshots import build_snapshot
from tests.shared_data import get_data_file, skip_unless
from wordgraft.core import Model, Settings
from wordgraft.core.formats import export, synonyms


@pytest.fixture
def expand_queries(tmp_path):
    """Return a function that parses `rules` with two analyzers and expands `queries` to terms."""
    patterns = ("lucene-core-8*.jar", "lucene-analyzers-common-8*.jar")
    jars = [str(path) for pattern in patterns for path in Path("/usr/share/java").glob(pattern)]
    skip_unless(jars and shutil.which("javac"), "requires a JDK and Debian's liblucene8-java")

    def run_lucene(rules, *queries):
        (path := tmp_path / "synonyms.txt").write_text(rules, encoding="utf-8")
        source = Path(__file__).with_name("ExpandSynonyms.java")
        command = ["java", "-cp", ":".join(jars), source, path, *queries]
        lines = subprocess.check_output(command, encoding="utf-8").splitlines()
        assert lines[: len(queries)] == lines[len(queries) :]
        return [set(line.split()) for line in lines[: len(queries)]]

    return run_lucene


def export_rules(vectors, **options):
    return b"".join(export(vectors, "synonyms", **options)).decode()


def test_rules_expand_queries_and_exclude_unanalyzable_terms_from_top_k(expand_queries):
    excluded_terms = [",", "_", " ", "=>", "\u0301", "a\0", "\U00030000", "🇫", "x" * 1000]
    words = ["new_york", *excluded_terms, "nyc", "sku_77", "mug"]
    values = [[1, 0]] * (1 + len(excluded_terms)) + [[1, 0.1], [0, 1], [0.1, 1]]
    rules = export_rules(build_snapshot(words, values), k=1)
    assert len(rules.splitlines()) == 4
    city_terms, item_terms = {"new", "york", "new_york", "nyc"}, {"sku", "77", "sku_77", "mug"}
    results = expand_queries(rules, "new york", "nyc", "sku_77", "york")
    assert results == [city_terms, city_terms, item_terms, {"york"}]


def test_learned_phrases_are_exported_with_spaces(expand_queries):
    model = Model(Settings(phrases=True, min_count=5, vector_size=8), threads=1)
    model.update([f"a{index} new york b{index} max_size" for index in range(20)])
    rules = export_rules(model.vectors, min_score=-1)
    assert "new_york" in model.vectors and "new_york" not in rules
    assert "max_size" in expand_queries(rules, "new york")[0]
    assert any(line.startswith("new york =>") for line in rules.splitlines())


def test_every_accepted_character_produces_lucene_token(expand_queries):
    code_points = (*range(0xD800), *range(0xE000, 0x34000))
    accepted_characters = list(filter(synonyms._is_analyzable, map(chr, code_points)))
    assert {*"a7é猫あアก한я🙂"} <= {*accepted_characters}
    rules = f"{', '.join(accepted_characters)} => found\n"
    assert expand_queries(rules, "a") == [{"found"}]


def test_lucene_parses_rules_from_corpus_vocabularies(expand_queries):
    words = {}
    for name in ("medquad.txt.xz", "chinese.txt.xz", "sequences/eicu.jsonl.xz"):
        with lzma.open(get_data_file(name), "rt", encoding="utf-8") as file:
            words |= dict.fromkeys(file.read(150_000).split())
    words |= dict.fromkeys(["👩\u200d💻", "1️⃣", "🇫🇷", "E11.9", "_" * 300 + "a", "猫" * 255, "#a\\"])
    values = np.random.default_rng(0).normal(size=(len(words), 4))
    rules = export_rules(build_snapshot(list(words), values), k=1)
    assert len(rules.splitlines()) > 0.9 * len(words)
    assert expand_queries(f"{rules}zzz => found\n", "zzz") == [{"found"}]

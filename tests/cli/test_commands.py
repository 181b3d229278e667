import gzip
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.server_process import find_free_port
from tests.servers import run_app
from tests.shared_data import import_gensim_models
from tests.topics import ANIMALS, TREES, generate_topic_lines
from wordgraft.core.format_names import EXPORT_FORMATS, IMPORT_FORMATS
from wordgraft.core.settings import Settings
from wordgraft.service.cli.app import COMMANDS
from wordgraft.service.cli.settings import SETTINGS


def get_words(result):
    return [item["word"] for item in result.json["results"]]


def test_query_commands_print_tables_and_json(run_cli, trained_model):
    neighbors_result = run_cli("neighbors", "Otter", "-k", 5, "--json")
    assert set(get_words(neighbors_result)) == set(ANIMALS) - {"otter"}
    header, *rows = map(str.split, run_cli("neighbors", "otter", "-k", 5).stdout.splitlines())
    assert header == ["word", "score"]
    neighbors = neighbors_result.json["results"]
    assert rows == [[item["word"], f"{item['score']:.4f}"] for item in neighbors]

    filtered_result = run_cli("neighbors", "otter", "--prefix", "ma", "--deny", "maple", "--json")
    assert get_words(filtered_result) == ["mallet"]
    analogy_result = run_cli("analogy", "otter", "elm", "heron", "--json")
    assert get_words(analogy_result)[0] in TREES
    sum_result = run_cli("neighbors", "elm", "heron", "--minus", "otter", "--json")
    assert analogy_result.json == sum_result.json
    assert float(run_cli("similarity", "elm", "elm").stdout) == 1
    assert float(run_cli("similarity", "--texts", "elm oak", "oak elm").stdout) == 1
    assert run_cli("odd-one-out", "elm", "otter", "oak").stdout == "otter\n"
    assert get_words(run_cli("predict", "elm _ oak", "--json"))[0] in TREES
    assert set(get_words(run_cli("vocabulary", "ma", "--json"))) == {"maple", "mallet"}
    assert run_cli("find", "elm oak", "-k", 1).stdout.split()[-1] in TREES


def test_update_rollback_and_retrain_create_versions(run_cli, trained_model):
    Path("new.txt").write_text("otter mink heron mink\n")
    task_id = run_cli("add", "new.txt", "--no-wait", "--json").json["id"]
    assert "version 2" in run_cli("wait", task_id).stdout
    assert "new words:  mink" in run_cli("versions", 2).stdout
    assert "mink" in run_cli("drift", "otter", "--since", 1, "-k", 18).stdout
    run_cli("neighbors", "mink", "--version", 1, exit_code=3)
    assert run_cli("keep", 1, "--json").json["keep"]

    run_cli("rollback", 1)
    run_cli("neighbors", "mink", exit_code=3)
    run_cli("retrain", "--vector-size", 8)
    assert len(run_cli("word", "elm", "--json").json["vector"]) == 8
    run_cli("rehearse")
    kinds = [line.split()[1] for line in run_cli("versions").stdout.splitlines()[1:]]
    assert kinds == ["retrain", "rollback", "update", "update"]
    assert "succeeded" in run_cli("tasks", "-m", os.environ["WORDGRAFT_MODEL"]).stdout


def test_destructive_commands_require_confirmation(run_cli, trained_model, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("y\n"))
    Path("new.txt").write_text("otter mink\n")
    run_cli("add", "new.txt", "--label", "late")
    run_cli("delete", exit_code=1)
    run_cli("delete", "--label", "", exit_code=2)
    assert "--yes" in run_cli("delete", "--label", "late", "--purge", exit_code=1).stderr
    assert "--yes" in run_cli("drop", exit_code=1).stderr
    run_cli("word", "mink")
    run_cli("delete", "--label", "late", "--purge", "--yes")
    run_cli("word", "mink", exit_code=3)
    run_cli("drop", "-y")
    run_cli("info", exit_code=3)


def test_every_setting_has_an_option(run_cli):
    assert SETTINGS.keys() == Settings.model_fields.keys()
    flags = "--architecture cbow --window document --sample 1e-4 --alpha .05 --no-lowercase"
    settings = run_cli("create", *flags.split(), "--json").json["settings"]
    expected = {"architecture": "cbow", "window": "document", "sample": 1e-4, "alpha": 0.05}
    assert settings == settings | expected | {"lowercase": False}
    assert "document" in run_cli("info").stdout
    assert os.environ["WORDGRAFT_MODEL"] in run_cli("models").stdout
    result = run_cli("create", "-m", "invalid", "--vector-size", "many", exit_code=1)
    assert "vector_size" in result.stderr


@pytest.mark.parametrize("name", ["vectors.txt", "vectors.bin", "vectors.bin.gz"])
def test_export_round_trips_through_gensim_and_import(run_cli, trained_model, name):
    run_cli("export", name)
    vector = run_cli("word", "elm", "--json").json["vector"]
    loaded = import_gensim_models().KeyedVectors.load_word2vec_format(name, binary=".bin" in name)
    assert loaded["elm"].tolist() == pytest.approx(vector, abs=1e-5)
    copy_name = f"copy-of-{name}"
    run_cli("import", name, "-m", copy_name)
    imported_vector = run_cli("word", "elm", "-m", copy_name, "--json").json["vector"]
    assert imported_vector == loaded["elm"].tolist()


def test_failed_export_preserves_the_existing_file(run_cli):
    Path("vectors.txt").write_text("existing")
    run_cli("export", "vectors.txt", exit_code=3)
    assert [file.read_text() for file in Path().iterdir()] == ["existing"]


def test_failed_task_exits_with_code_1(run_cli):
    Path("short.txt.gz").write_bytes(gzip.compress(b"3 2\nelm 1 0\noak 0 1\n"))
    assert "failed" in run_cli("import", "short.txt.gz", exit_code=1).stderr


def test_invalid_format_error_lists_every_format(run_cli):
    for command, formats in {"export": EXPORT_FORMATS, "import": IMPORT_FORMATS}.items():
        message = run_cli(command, "file", "--format", "?", exit_code=2).stderr
        assert all(format in message for format in formats)


def test_evaluate_matches_gensim(run_cli, trained_model):
    Path("pairs.tsv").write_text(
        "elm\toak\t9\nelm\tsaw\t2\notter\tvole\t8\nnewt\toak\t1\nx\ty\t5\n"
    )
    Path("analogies.txt").write_text(": kinds\n" + "".join(f"elm otter oak {w}\n" for w in ANIMALS))
    run_cli("export", "vectors.bin")
    reference = import_gensim_models().KeyedVectors.load_word2vec_format("vectors.bin", binary=True)
    for source in [], ["--vectors", "vectors.bin"]:
        scores = run_cli("evaluate", "pairs.tsv", "analogies.txt", *source, "--json")
        pairs, analogies = scores.json["results"]
        assert pairs["coverage"] == 0.8
        assert pairs["spearman"] == pytest.approx(reference.evaluate_word_pairs("pairs.tsv")[1][0])
        assert analogies["accuracy"] == reference.evaluate_word_analogies("analogies.txt")[0] > 0
    assert "kinds" in run_cli("evaluate", "analogies.txt", "--sections", "--version", 1).stdout


def test_evaluate_resolves_phrases_if_the_model_has_them(run_cli):
    Path("a.jsonl").write_text('["new_york", "boston", "elm"]')
    Path("pairs.tsv").write_text("new york\tboston\t9\nelm\tboston\t1\n")
    for option, expected_coverage in {"--no-phrases": 0.5, "--phrases": 1}.items():
        run_cli("create", "--min-count", 1, option)
        run_cli("add", "a.jsonl")
        (score,) = run_cli("evaluate", "pairs.tsv", "--json").json["results"]
        assert score["coverage"] == expected_coverage
        run_cli("drop", "--yes")


def test_restored_backup_exports_identical_vectors(run_cli, make_api, tmp_path):
    url = str(make_api().base_url)
    Path("a.txt").write_text("\n".join(generate_topic_lines()))
    run_cli("add", "a.txt", "--url", url)
    run_cli("backup", "all.zip", "--url", url)
    assert "1 model" in run_cli("restore", "all.zip", "--data", "restored").stdout
    run_cli("restore", "all.zip", "--data", "restored", exit_code=1)
    run_cli("restore", "a.txt", "--data", "other", exit_code=1)
    with run_app(tmp_path / "restored") as restored:
        expected_export = run_cli("export", "--url", url).stdout
        assert run_cli("export", "--url", restored.base_url).stdout == expected_export


def test_errors_map_to_documented_exit_codes(run_cli, trained_model):
    assert "Did you mean 'otter'" in run_cli("neighbors", "ottter", exit_code=3).stderr
    assert run_cli("word", "ottter", "--json", exit_code=3).json["error"]["code"] == "unknown_word"
    assert "maybe you meant 'neighbors'" in run_cli("neighbours", "elm", exit_code=2).stderr
    run_cli("neighbors", exit_code=2)
    assert "must be a command" in run_cli("--json", "models", exit_code=2).stderr
    run_cli("drop", "-y", "-m", "", exit_code=1)  # must not fall back to the default model
    run_cli("neighbors", "elm", "-k", 0, exit_code=1)
    run_cli("neighbors", "caf\udce9", exit_code=1)
    run_cli("drop", "-y", "-m", "a/documents", exit_code=1)
    run_cli("neighbors", "elm", "--key", "read")
    run_cli("add", "topics.txt", "--key", "read", exit_code=5)
    run_cli("neighbors", "elm", "--key", "wrong", exit_code=5)
    unreachable_url = f"http://user:secret@127.0.0.1:{find_free_port()}"
    message = run_cli("neighbors", "elm", "--url", unreachable_url, exit_code=4).stderr
    assert "wordgraft serve" in message and "secret" not in message


def test_control_characters_are_escaped_in_all_output(run_cli):
    tokens = ["\x1b[2Jwipe", "[bold]x[/]", ":smile:", "\x9b1m", "\u202eback", "two\nlines", "-x"]
    Path("a.jsonl").write_text(json.dumps({"id": "\x1b]0;title\a", "tokens": tokens}))
    run_cli("create", "--min-count", 1)
    run_cli("add", "a.jsonl")
    vocabulary_output = run_cli("vocabulary").stdout
    for expected_text in r"\x1b[2Jwipe", "[bold]x[/]", ":smile:", r"two\nlines":
        assert expected_text in vocabulary_output
    json_result = run_cli("neighbors", "--json", "--", "-x")
    assert set(get_words(json_result)) == set(tokens) - {"-x"}
    error_output = run_cli("word", "\x1b[2Jwip", exit_code=3).stderr
    other_outputs = run_cli("documents").stdout, run_cli("versions", 1).stdout
    for text in vocabulary_output, json_result.stdout, error_output, *other_outputs:
        assert text.replace("\n", "").isprintable()


def test_help_does_not_import_slow_modules():
    script = f"""
import contextlib, sys
from wordgraft.service.cli import main
for argv in [], *([name, "--help"] for name in {list(COMMANDS)}):
    with contextlib.suppress(SystemExit):
        main(argv)
sys.exit(", ".join(sys.modules.keys() & {{"numpy", "numba", "httpx", "rich", "pydantic"}}) or 0)
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, "")
    assert process.stdout.count("usage: wordgraft") == len(COMMANDS) + 1

"""Runs each example as a script, and the Python code blocks of the docs."""

import json
import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from benchmarks.paths import DOCS_DIRECTORY
from tests.shared_data import skip_unless

EXAMPLES_DIRECTORY = Path(__file__).parents[1] / "examples"


def run_example(name, *arguments, **environment):
    """Run examples/`name`.py with additional `environment` variables and return its stdout."""
    command = [sys.executable, EXAMPLES_DIRECTORY / f"{name}.py", *arguments]
    return subprocess.check_output(command, env=os.environ | environment, text=True)


def parse_percentages(text):
    return [float(number) for number in re.findall(r"([\d.]+)%", text)]


def test_every_example_has_a_test():
    for path in EXAMPLES_DIRECTORY.glob("*.py"):
        assert any(name.startswith(f"test_{path.stem}_example_") for name in globals()), path


@pytest.mark.slow
def test_library_example_learns_neighbors_of_new_word():
    output = run_example("library")
    assert "'mishap'" in output
    neighbors = set(output.partition("Near mishap: ")[2].strip().split(", "))
    expected = {"exception", "handler", "raised", "finally", "clause", "traceback", "except"}
    assert neighbors & expected


@pytest.mark.slow
def test_client_example_trains_queries_and_rolls_back(make_api):
    output = run_example("client", WORDGRAFT_URL=str(make_api().base_url))
    assert re.search(r"near loopstop: .*'(loop|break|continue|else|skips)'", output)
    assert "not in the vocabulary" in output
    assert output.endswith("rollback: 0\n")


@pytest.mark.slow
def test_medical_codes_example_finds_related_codes():
    output = run_example("medical_codes")
    percentages = parse_percentages(output)
    assert min(percentages[:3]) > max(percentages[3:])
    assert re.search("diabetes .* near .*insulin", output)


@pytest.mark.slow
def test_recommendations_example_outperforms_popularity_baseline():
    output = run_example("recommendations")
    hit_rate, baseline_hit_rate = parse_percentages(output)
    assert hit_rate > 3 * baseline_hit_rate
    assert "'new-item'" in output


@pytest.mark.slow
def test_embedding_layer_example_outperforms_random_initialization():
    skip_unless(find_spec("torch"), "needs torch, which is optional: pip install torch")
    pretrained_accuracy, random_accuracy = parse_percentages(run_example("embedding_layer"))
    assert pretrained_accuracy > random_accuracy + 5


@pytest.mark.slow
@pytest.mark.parametrize("name", ["medical_codes", "recommendations"])
def test_sequence_example_reads_jsonl_file(name, tmp_path):
    sequences = ([f"code-{(start + offset) % 9}" for offset in range(3)] for start in range(200))
    records = (json.dumps({"tokens": tokens, "times": [0, 9, 99]}) for tokens in sequences)
    path = tmp_path / "sequences.jsonl"
    path.write_text("\n".join(records))
    assert "code-" in run_example(name, path)


@pytest.mark.parametrize(
    "page, expected_output", [("client", "unknown_word"), ("from-gensim", "otters")]
)
def test_documentation_code_blocks_run(page, expected_output, make_api, capsys):
    text = (DOCS_DIRECTORY / f"{page}.md").read_text()
    code = "".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL))
    exec(code.replace("http://127.0.0.1:8000", str(make_api().base_url)), {})
    assert expected_output in capsys.readouterr().out

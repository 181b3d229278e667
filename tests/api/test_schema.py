"""Schemathesis sends valid and invalid requests made from the OpenAPI schema.

Set WORDGRAFT_TEST_THOROUGH=1 for a search that takes a few minutes.
"""

import os
import subprocess
import sys

import pytest

from tests.api.helpers import TEXT, assert_succeeded, create_model, send_body

CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_schema_conformance"
)
# Most requests use the trained model and its words, since random values only produce 404s.
CONFIG = """
[dictionaries]
models.values = ["news"]
words.values = ["otters", "ferns", "swim", "otters _ home"]
versions.values = [1, 2]

[parameters]
"path.name" = { dictionary = "models", probability = 0.8 }
"query.word" = { dictionary = "words", probability = 0.7 }
"query.text" = { dictionary = "words", probability = 0.7 }
"query.a" = { dictionary = "words", probability = 0.8 }
"query.b" = { dictionary = "words", probability = 0.8 }
"query.c" = { dictionary = "words", probability = 0.8 }
"query.version" = { dictionary = "versions", probability = 0.8 }
"""


def run_schemathesis(api, directory, *flags):
    examples, phases = "10", "examples,fuzzing"
    if os.environ.get("WORDGRAFT_TEST_THOROUGH"):
        examples, phases = "50", "examples,coverage,fuzzing"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{api.base_url}/openapi.json"]
    command += ["--seed", "1", "--checks", CHECKS, "--max-examples", examples, "--no-shrink"]
    command += ["--phases", phases, "--generation-database", "none", *flags]
    result = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.slow
def test_generated_requests_conform_to_schema_without_server_errors(make_api, tmp_path):
    api = make_api(max_models=10_000)
    create_model(api)
    assert_succeeded(send_body(api, TEXT))
    assert_succeeded(send_body(api, "otters dive"))
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    # Deletions come last, so that the model exists for the other requests.
    run_schemathesis(api, tmp_path, "--exclude-method", "DELETE")
    run_schemathesis(api, tmp_path, "--include-method", "DELETE")

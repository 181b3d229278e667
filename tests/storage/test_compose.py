"""Tests of docker-compose.yml as parsed by Compose. No container is started."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.shared_data import skip_unless


@pytest.fixture(scope="module")
def services():
    compose = shutil.which("docker-compose")
    skip_unless(compose, "needs docker-compose on PATH")
    file = Path(__file__).parents[2] / "docker-compose.yml"
    command = [compose, "-f", file, "--profile", "replicas", "config", "--format", "json"]
    return json.loads(subprocess.check_output(command))["services"]


def test_only_wordgraft_ports_are_published_and_bind_to_loopback(services):
    published = {
        name: port["host_ip"]
        for name, service in services.items()
        for port in service.get("ports", [])
    }
    assert published == dict.fromkeys(["wordgraft", "replica-1", "replica-2"], "127.0.0.1")


def test_secrets_are_generated_once_and_passed_to_the_service(services, tmp_path):
    def run_entrypoint(name, **variables):
        arguments = services[name]["entrypoint"] + (services[name].get("command") or [])
        command = [
            argument.replace("$$", "$").replace("/secrets", str(tmp_path)) for argument in arguments
        ]
        path = f"{tmp_path}:{os.defpath}"
        return subprocess.check_output(command, env={"PATH": path, **variables}, text=True).split()

    (tmp_path / "wordgraft").write_text('#!/bin/sh\necho "$PGPASSWORD $WORDGRAFT_ADMIN_KEY $*"')
    (tmp_path / "wordgraft").chmod(0o755)
    run_entrypoint("secrets")
    password, key, command = run_entrypoint("wordgraft", WORDGRAFT_ADMIN_KEY="")
    assert len(password) == len(key) == 48 and password != key and command == "serve"
    run_entrypoint("secrets")
    output = run_entrypoint("replica-1", WORDGRAFT_ADMIN_KEY="custom")
    assert output == [password, "custom", "serve", "--replica"]

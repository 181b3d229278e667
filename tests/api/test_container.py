"""The Dockerfile's health check, run against a server in the same environment."""

import re
import subprocess
import sys
from pathlib import Path

from benchmarks.server_process import find_free_port

DOCKERFILE = Path(__file__).parents[2] / "Dockerfile"


def run_health_check(environment, default_port):
    [script] = re.findall(r'CMD python -c "(.*)"', DOCKERFILE.read_text())
    # Port 8000 may belong to another process, so the test replaces the default.
    setup = (
        "from functools import partialmethod; from wordgraft.service.config import Config; "
        f"Config.__init__ = partialmethod(Config.__init__, port={default_port}); "
    )
    command = [sys.executable, "-c", setup + script]
    return subprocess.run(command, env=environment, capture_output=True).returncode


def test_health_check_uses_listen_port_and_ignores_service_address(make_server):
    server = make_server(threads=1)
    assert run_health_check(server.env, default_port=find_free_port()) == 0
    kubernetes_environment = server.env | {"WORDGRAFT_PORT": f"tcp://127.0.0.1:{find_free_port()}"}
    assert run_health_check(kubernetes_environment, default_port=server.port) == 0
    server.kill()
    assert run_health_check(kubernetes_environment, default_port=server.port) == 1

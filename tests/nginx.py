"""A real nginx on a loopback port, as a reverse proxy for a test server under a path prefix."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from benchmarks.server_process import find_free_port
from tests.shared_data import skip_unless

# The directives that the docs recommend in addition to proxy_pass and proxy_read_timeout.
DOCUMENTED_DIRECTIVES = (
    "proxy_set_header Host $http_host;",
    "proxy_http_version 1.1;",
    "client_max_body_size 0;",
    "proxy_request_buffering off;",
    "proxy_buffering off;",
)

_CONFIG_TEMPLATE = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    server {{
        listen 127.0.0.1:{port};
        location {prefix}/ {{
            proxy_pass {upstream_url}/;
            proxy_read_timeout {read_timeout_ms}ms;
            {directives}
        }}
    }}
}}
"""
_START_TIMEOUT_SECONDS = 30


@contextmanager
def run_nginx(upstream_url, prefix="/wordgraft", read_timeout=60, directives=DOCUMENTED_DIRECTIVES):
    """Yield the proxied URL of `upstream_url`, such as http://127.0.0.1:1234/wordgraft.

    `upstream_url` is a `ServerProcess.url` or a client's `base_url`. `read_timeout` is in seconds.
    `directives=()` leaves nginx at its defaults. The test is skipped if nginx is not installed.
    """
    executable = shutil.which("nginx", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    skip_unless(executable, "needs nginx")
    port = find_free_port()
    config = _CONFIG_TEMPLATE.format(
        port=port,
        prefix=prefix,
        upstream_url=str(upstream_url).rstrip("/"),
        read_timeout_ms=round(read_timeout * 1000),
        directives="\n".join(directives),
    )
    with tempfile.TemporaryDirectory() as directory:
        config_path, log_path = Path(directory, "nginx.conf"), Path(directory, "error.log")
        config_path.write_text(config)
        command = [executable, "-p", directory, "-c", config_path, "-e", log_path]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
            try:
                _wait_until_listening(process, port, log_path)
                yield f"http://127.0.0.1:{port}{prefix}"
            finally:
                process.kill()


def _wait_until_listening(process, port, log_path):
    deadline = time.monotonic() + _START_TIMEOUT_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as connection:
            if connection.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.01)
    raise RuntimeError(f"nginx did not listen on port {port}: {log_path.read_text()}")

"""Runs `wordgraft serve` as a subprocess on a loopback port, for benchmarks and tests."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import httpx

_START_TIMEOUT_SECONDS = 300  # the first start compiles the kernels
_REQUEST_TIMEOUT_SECONDS = 300
_POLL_INTERVAL_SECONDS = 0.01


def find_free_port() -> int:
    """Return an unbound loopback port that concurrent processes will not be assigned.

    The port is left in TIME_WAIT, which excludes it from automatic assignment for a minute on
    Linux. A server that sets SO_REUSEADDR can still bind it.
    """
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
        with socket.create_connection(address):
            listener.accept()[0].close()  # the side that closes first enters TIME_WAIT
    return address[1]


def create_http_client(port: int, admin_key: str | None) -> httpx.Client:
    """Return a client for the loopback `port` that sends `admin_key`, if one is given."""
    return httpx.Client(
        base_url=f"http://127.0.0.1:{port}",
        headers={"Authorization": f"Bearer {admin_key}"} if admin_key else {},
        timeout=_REQUEST_TIMEOUT_SECONDS,
        trust_env=False,
        verify=False,  # plain HTTP, so skip the cost of loading CA certificates
    )


def wait_for_startup(is_ready: Callable[[], bool], is_alive: Callable[[], bool]) -> None:
    """Poll until `is_ready()`. Raise RuntimeError on timeout or once `is_alive()` is false."""
    deadline = time.monotonic() + _START_TIMEOUT_SECONDS
    while not is_ready():
        if not is_alive():
            raise RuntimeError("The server exited before it became ready.")
        if time.monotonic() > deadline:
            raise RuntimeError(f"The server was not ready after {_START_TIMEOUT_SECONDS} seconds.")
        time.sleep(_POLL_INTERVAL_SECONDS)


class ServerProcess:
    """A `wordgraft serve` subprocess that can be stopped, killed and restarted.

    Args:
        data: The data directory.
        env: Additional environment variables.
        prefix: A wrapper command, such as ["prlimit", "--data=1000000000"].
        **config: Fields of Config, passed as WORDGRAFT_* environment variables.
    """

    def __init__(
        self,
        data: Path | str,
        *,
        env: Mapping[str, str] | None = None,
        prefix: Sequence[str] = (),
        **config: Any,
    ) -> None:
        self.data = Path(data)
        self.port = config.pop("port", None) or find_free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.log_file = self.data.with_name(f"{self.data.name}-{self.port}.log")
        config |= {"data": self.data, "port": self.port}
        self.env = {
            name: value for name, value in os.environ.items() if not name.startswith("WORDGRAFT_")
        }
        for field, value in config.items():
            if value is not None:
                self.env[f"WORDGRAFT_{field.upper()}"] = str(value)
        self.env |= env or {}
        self.command = [*prefix, sys.executable, "-m", "wordgraft.service.cli", "serve"]
        self.client = create_http_client(self.port, config.get("admin_key"))
        self.process: Any = None

    def start(self, wait: bool = True) -> Self:
        """Start the process and, if `wait` is true, block until it is ready."""
        self.data.parent.mkdir(parents=True, exist_ok=True)
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, env=self.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        try:
            if wait:
                self.wait_until_ready()
        except BaseException:
            self.kill()
            raise
        return self

    def wait_until_ready(self) -> None:
        """Poll GET /ready. Raise RuntimeError, with the server's log, if startup fails."""
        try:
            wait_for_startup(self._is_ready, lambda: self.process.poll() is None)
        except RuntimeError as error:
            raise RuntimeError(f"{error}\n{self.read_log()}") from None

    def _is_ready(self) -> bool:
        with suppress(httpx.TransportError):
            return self.client.get("/ready").status_code == 200
        return False

    def post_text(self, model_name: str, text: str | bytes | Iterable[bytes]) -> dict[str, Any]:
        """Post each line of `text` as a document and return the finished task.

        Raises RuntimeError unless the task succeeds.
        """
        task = self.client.post(
            f"/models/{model_name}/documents?wait=true",
            content=text,
            headers={"Content-Type": "text/plain"},
        ).json()
        if task.get("status") != "succeeded":
            raise RuntimeError(f"The post to model {model_name!r} failed: {task}")
        return task

    def stop(self, timeout: float = 10) -> int:
        """Send SIGTERM and return the exit code.

        After `timeout` seconds, kill the process and raise subprocess.TimeoutExpired.
        """
        self.process.send_signal(signal.SIGTERM)
        try:
            return self.process.wait(timeout)
        finally:
            self.kill()

    def kill(self) -> None:
        """Send SIGKILL and reap the process."""
        self.process.kill()
        self.process.wait()

    def read_log(self) -> str:
        """Return the stdout and stderr of every run so far."""
        return self.log_file.read_text()

    def close(self) -> None:
        """Kill the process, if it was started, and close the client."""
        if self.process:
            self.kill()
        self.client.close()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception_info: object) -> None:
        self.close()


@contextmanager
def run_temporary_server(**config: Any) -> Iterator[ServerProcess]:
    """Yield a ready server with a temporary data directory and the Config fields in `config`."""
    with (
        tempfile.TemporaryDirectory() as directory,
        ServerProcess(Path(directory, "data"), **config) as server,
    ):
        yield server

"""Forked server processes, which start quickly and can be signaled at a chosen crash point."""

import itertools
import multiprocessing
import os
import signal
import subprocess
import threading
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from pkgutil import resolve_name

import pytest

from benchmarks.server_process import ServerProcess
from wordgraft.service.config import Config
from wordgraft.service.server import serve

_STORAGE, _SCHEDULING = "wordgraft.service.storage", "wordgraft.service.scheduling"
# The process receives the signal when the function returns.
CRASH_POINTS = {
    "post written": f"{_STORAGE}.repositories.batches:insert_batches",
    "post committed": f"{_SCHEDULING}.scheduler:TaskScheduler.wake_worker",
    "staged": "wordgraft.core:Model.stage_documents",
    "learned": "wordgraft.core:Model.run_update",
    "weights half written": "wordgraft.core.state.delta:StateDelta.write",
    "weights durable": f"{_SCHEDULING}.committer:write_weights",
    "head moved": f"{_STORAGE}.repositories.models:update_fenced",
    "version added": f"{_STORAGE}.repositories.versions:add_version",
    "tasks ended": f"{_STORAGE}.repositories.task_states:record_outcome",
    "committed": "wordgraft.service.serving.loader:LoadedModel.publish_version",
    "waiters notified": f"{_SCHEDULING}.notifier:TaskNotifier.notify_waiters",
    "checkpoint named": f"{_STORAGE}.repositories.versions:add_checkpoint",
    "versions retired": f"{_STORAGE}.repositories.versions:retire_versions",
    "files swept": f"{_SCHEDULING}.committer:VersionCommitter.delete_unreferenced_weights",
    "vocabulary written": f"{_STORAGE}.repositories.vocabulary:write_words",
}


def install_crash_point(step, call_count, signal_number=signal.SIGKILL):
    path = CRASH_POINTS[step]
    parent, name = path.rsplit("." if "." in path.split(":")[1] else ":", 1)
    function, calls = resolve_name(path), itertools.count(1)

    def call_and_signal(*arguments, **options):
        result = function(*arguments, **options)
        if next(calls) == call_count:
            if step == "weights half written":
                arguments[1].truncate(arguments[1].tell() // 2)
            signal.raise_signal(signal_number)  # os.kill could let this thread continue
        return result

    setattr(resolve_name(parent), name, call_and_signal)


def _serve(env, log_file, crash_point, set_up):
    os.environ.clear()
    os.environ.update(env)
    with log_file.open("ab") as log:
        for descriptor in (1, 2):
            os.dup2(log.fileno(), descriptor)
    if set_up:
        set_up()
    if crash_point:
        install_crash_point(*crash_point)
    serve(Config.from_environment())


class _ForkedProcess(multiprocessing.get_context("forkserver").Process):
    """Implements the subset of the Popen interface that ServerProcess uses."""

    def poll(self):
        with self.lock:  # only one thread may read the exit code from its pipe
            return self.exitcode

    def wait(self, timeout=None):
        deadline = time.monotonic() + (timeout or 1e9)
        while self.poll() is None:
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired(self.name, timeout)
            time.sleep(0.005)
        return self.exitcode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


class ForkedServer(ServerProcess):
    def __init__(self, data, set_up=None, **config):
        """`set_up` is called in each server process before it starts."""
        super().__init__(data, **config)
        self._set_up = set_up

    def start(self, wait=True, crash_point=None):
        """`crash_point` are the arguments of `install_crash_point`."""
        self.process = _ForkedProcess(
            target=_serve, args=(self.env, self.log_file, crash_point, self._set_up)
        )
        self.process.start()
        self.process.lock = threading.Lock()
        if wait:
            self.wait_until_ready()
        return self


@pytest.fixture
def fork_server(tmp_path, monkeypatch):
    """`fork_server(name, **config)` returns a ready server, with the data directory `name`."""
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    multiprocessing.set_forkserver_preload(["tests.durability.preload", __name__])
    with ExitStack() as servers:

        def start_server(name="data", crash_point=None, **config):
            server = servers.enter_context(closing(ForkedServer(tmp_path / name, **config)))
            return server.start(crash_point=crash_point)

        yield start_server

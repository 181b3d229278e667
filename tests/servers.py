"""Runs the service on a thread of the test process."""

import asyncio
import functools
import secrets
import socket
import sqlite3
import tempfile
import threading
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from benchmarks.server_process import create_http_client, wait_for_startup
from wordgraft.service.api.runner import HttpServer
from wordgraft.service.config import Config
from wordgraft.service.node import Node

_DATABASE_FILE_NAME = "wordgraft.db"
_TICK_SECONDS = 0.1  # uvicorn's own interval


@contextmanager
def run_app(data_directory, **config):
    """Yield the HTTP client of a ready in-process app. `client.node` is the app's Node.

    `config` holds fields of Config. `threads` defaults to 1.
    """
    if not config.get("database_url"):
        _create_database_if_missing(Path(data_directory, _DATABASE_FILE_NAME))
    node = Node(Config(data=data_directory, **({"threads": 1} | config)))
    with closing(node), socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        server = _ThreadedServer(node)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            with create_http_client(port, config.get("admin_key")) as client:
                wait_for_startup(lambda: node.is_ready and server.started, thread.is_alive)
                client.node = node
                yield client
        finally:
            server.request_exit()
            thread.join()


class _ThreadedServer(HttpServer):
    """An HttpServer that stops without uvicorn's fixed sleeps, which cost 0.15 s per test."""

    _wake_main_loop = None

    def request_exit(self):
        """Start the shutdown. May be called from any thread."""
        self.should_exit = True
        if self._wake_main_loop:
            with suppress(RuntimeError):  # the event loop has already closed
                self._wake_main_loop()

    async def main_loop(self):
        exit_event, loop = asyncio.Event(), asyncio.get_running_loop()
        self._wake_main_loop = lambda: loop.call_soon_threadsafe(exit_event.set)
        while not await self.on_tick(0):
            with suppress(TimeoutError):
                await asyncio.wait_for(exit_event.wait(), _TICK_SECONDS)

    async def shutdown(self, sockets=None):
        if self.server_state.connections or self.server_state.tasks:
            await super().shutdown(sockets)
        else:
            for server in self.servers:
                server.close()


def _create_database_if_missing(path):
    """Write an empty, migrated database, since a copy is much faster than running Alembic."""
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.write_bytes(_build_template_database())
        with closing(sqlite3.connect(path, autocommit=True)) as connection:
            connection.execute("PRAGMA synchronous = OFF")
            connection.execute("UPDATE installation SET id = ?", [secrets.token_hex(6)])


@functools.cache
def _build_template_database():
    with tempfile.TemporaryDirectory() as directory:
        Node(Config(data=Path(directory))).close()
        path = Path(directory, _DATABASE_FILE_NAME)
        with closing(sqlite3.connect(path)) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return path.read_bytes()

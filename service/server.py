"""Runs the service in this process until SIGTERM or SIGINT."""

import ctypes
import gc
import logging
import platform
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from ipaddress import ip_address

from .config import Config, ConfigError
from .logs import configure_logs
from .thread_start import install_thread_start_check

log = logging.getLogger("wordgraft.server")

# Bounds a query's wait for the GIL. The default of 5 ms is far above a query's latency.
_GIL_SWITCH_SECONDS = 0.0002
_M_ARENA_MAX = -8


def serve(config: Config, on_listening: Callable[[str], None] | None = None) -> None:
    """Serve until SIGTERM or SIGINT. Raises ConfigError if the service cannot start.

    `on_listening` is called with the service's URL, and must not block on a request to it.
    """
    configure_logs(config.log_level)
    install_thread_start_check()
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        # Per-thread arenas would each retain their peak memory.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    if threading.current_thread() is threading.main_thread():
        # PID 1 in a container ignores SIGTERM by default, until uvicorn installs its handler.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        listener = stack.enter_context(_create_listener(config))
        with _suspend_garbage_collection():
            # Imported late and in this order, so that the models load while FastAPI does.
            import multiprocessing  # noqa: F401 - avoids a race between two importing threads

            from .node import Node

            node = stack.enter_context(closing(Node(config)))

            from .api.runner import HttpServer

            server = HttpServer(node)
        host, port = listener.getsockname()[:2]
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        log.info("Listening on %s", url)
        if on_listening:
            on_listening(url)
        sys.setswitchinterval(_GIL_SWITCH_SECONDS)
        server.run([listener])
    log.info("Stopped")


@contextmanager
def _suspend_garbage_collection() -> Iterator[None]:
    """Imports create long-lived objects, and scanning those would delay startup and queries."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(50_000)  # parsing a large body makes many objects, and no cycles
        gc.enable()


def _create_listener(config: Config) -> socket.socket:
    try:
        addresses = socket.getaddrinfo(config.host, config.port, type=socket.SOCK_STREAM)
        # Clients try both of localhost's addresses, but many are given 127.0.0.1.
        family, *_, address = min(addresses, key=lambda entry: entry[0] != socket.AF_INET)
        if not (config.admin_key or config.read_key or ip_address(address[0]).is_loopback):
            raise ConfigError(
                f"Listening on {config.host} without a key would allow unauthenticated access "
                "to the models. Set WORDGRAFT_ADMIN_KEY, or listen on 127.0.0.1."
            )
        return socket.create_server(address, family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        raise ConfigError(
            f"Cannot listen on {config.host} port {config.port}: {error}. "
            "Choose another --host or --port."
        ) from None

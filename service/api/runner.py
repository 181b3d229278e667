"""The uvicorn server and its configuration."""

import asyncio
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from types import FrameType

import uvicorn

from ..node import Node
from .app import create_app
from .limits import MAX_LARGE_REQUESTS
from .protocol import LimitedHttpProtocol

_DRAIN_SECONDS = 3  # together with Node.close, below Docker's stop timeout of 10 s
# Large uploads occupy at most half of these threads, which leaves the rest for small requests.
_THREAD_COUNT = 4 * MAX_LARGE_REQUESTS


class HttpServer(uvicorn.Server):
    """Serves the API of `node`. The caller closes `node`."""

    def __init__(self, node: Node) -> None:
        config = uvicorn.Config(
            create_app(node),
            http=LimitedHttpProtocol,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,  # it would log query strings, which contain user data
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,  # longer than clients and proxies keep an idle connection
            timeout_graceful_shutdown=_DRAIN_SECONDS,
        )
        super().__init__(config)
        self._node = node

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        executor = ThreadPoolExecutor(_THREAD_COUNT, "wordgraft-request")
        asyncio.get_running_loop().set_default_executor(executor)
        await super().startup(sockets)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        # uvicorn's own handler raises the signal again at the end, which would skip the cleanup.
        self.force_exit = self.should_exit and sig == signal.SIGINT
        self.should_exit = True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._node.release_waiters()
        await super().shutdown(sockets)

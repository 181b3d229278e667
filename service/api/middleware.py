"""ASGI middleware. It receives HTTP scopes only, since lifespan and WebSockets are disabled."""

import asyncio
import logging
import time
from collections.abc import Awaitable

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .errors import handle_uncaught_exception, logger
from .metrics import Metrics

_LABELED_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"}


class TrailingSlashMiddleware:
    """Routes `/models/` as `/models`. A redirect would lose a proxy's scheme, host and prefix."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    def __call__(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        # `DELETE /models/news/$UNSET_VARIABLE` must not delete the model.
        if scope["path"].endswith("/") and scope["method"] != "DELETE":
            scope["path"] = scope["path"].removesuffix("/") or "/"
        return self._app(scope, receive, send)


class MetricsMiddleware:
    """Times and logs each request, and converts an uncaught exception to an error response."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start_time, status = time.perf_counter(), 0

        def send_message(message: Message) -> Awaitable[None]:
            nonlocal status
            status = message.get("status", status)
            return send(message)

        try:
            await self._app(scope, receive, send_message)
        except (Exception, asyncio.CancelledError) as error:
            if status:  # the response has started, so the server can only close the connection
                raise
            await handle_uncaught_exception(error)(scope, receive, send_message)
        finally:
            self._record_request(scope, status, time.perf_counter() - start_time)

    def _record_request(self, scope: Scope, status: int, seconds: float) -> None:
        route = getattr(scope.get("route"), "path", "other")  # not the URL, which has user data
        method = scope["method"] if scope["method"] in _LABELED_METHODS else "OTHER"
        self._metrics.observe_request(method, route, status, seconds)
        is_routine = status < 400 or status == 404 or route == "/ready"
        if logger.isEnabledFor(level := logging.DEBUG if is_routine else logging.INFO):
            fields = {"method": method, "route": route, "status": status}
            logger.log(level, "request", extra=fields | {"ms": round(seconds * 1000, 2)})

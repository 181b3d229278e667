"""Converts every exception to a status code and an ErrorResponse."""

import asyncio
import logging
from collections.abc import Mapping

import msgspec
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import iter_route_contexts
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from wordgraft.core.errors import InvalidInput, UnknownWord, WordgraftError

from ..errors import Conflict, DiskFull, InternalError, NotFound, QueueFull, convert_os_error
from ..schemas.validation import describe_validation_errors

logger = logging.getLogger("wordgraft.http")


class ApiError(WordgraftError):
    """An error of the HTTP layer, with an explicit status code."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status, self.code = status, code


class PayloadTooLarge(ApiError):
    def __init__(self, message: str) -> None:
        super().__init__(413, "too_large", message)


class UnsupportedMediaType(ApiError):
    def __init__(self, message: str) -> None:
        super().__init__(415, "unsupported_media_type", message)


# Any other error has the status of the first of these classes in its MRO.
_STATUS_BY_TYPE: dict[type, int] = {
    InvalidInput: 400,
    UnknownWord: 404,
    NotFound: 404,
    Conflict: 409,
    QueueFull: 429,
    WordgraftError: 503,  # such as an unreachable database or corrupt weights
    DiskFull: 507,
}
_HEADERS_BY_STATUS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1"},
}
_MAX_MESSAGE_LENGTH = 1000  # a message may quote input of any length


def build_error_response(
    status: int, code: str, message: str, headers: Mapping[str, str] | None = None
) -> Response:
    """Return an ErrorResponse. A long `message` is truncated in the middle."""
    if len(message) > _MAX_MESSAGE_LENGTH:
        message = (
            f"{message[: _MAX_MESSAGE_LENGTH // 2]} ... {message[-_MAX_MESSAGE_LENGTH // 2 :]}"
        )
    message = message.encode(errors="backslashreplace").decode()
    body = msgspec.json.encode({"error": {"code": code, "message": message}})
    headers = {**_HEADERS_BY_STATUS.get(status, {}), **(headers or {})}
    return Response(body, status, headers, "application/json")


def handle_uncaught_exception(error: BaseException) -> Response:
    """Log `error`, unless it is the cancellation at shutdown, and return its response."""
    if isinstance(error, asyncio.CancelledError):
        return build_error_response(503, "shutting_down", "The service is stopping. Retry later.")
    logger.error("request failed", exc_info=error)
    if isinstance(error, OSError) and isinstance(converted := convert_os_error(error), DiskFull):
        return build_error_response(_STATUS_BY_TYPE[DiskFull], converted.code, str(converted))
    return build_error_response(500, InternalError.http_code, str(InternalError(error)))


async def _handle_service_error(request: Request, error: WordgraftError) -> Response:
    if isinstance(error, ApiError):
        return build_error_response(error.status, error.code, str(error))
    status = next(_STATUS_BY_TYPE[base] for base in type(error).__mro__ if base in _STATUS_BY_TYPE)
    if isinstance(error, UnknownWord):
        return build_error_response(status, error.code, error.describe(request.scope["is_admin"]))
    return build_error_response(status, error.code, str(error))


async def _handle_validation_error(request: Request, error: RequestValidationError) -> Response:
    errors = (item | {"loc": item["loc"][1:] or item["loc"]} for item in error.errors())
    body_field = request.scope["route"].body_field
    message = describe_validation_errors(errors, body_field and body_field.field_info.annotation)
    return build_error_response(400, InvalidInput.code, message)


def _list_allowed_methods(request: Request) -> list[str]:
    """FastAPI's own `Allow` header has only the methods of the first route with the path."""
    methods = {
        method
        for route in iter_route_contexts(request.app.routes)
        if route.methods and route.path_regex.match(request.scope["path"])
        for method in route.methods
    } or {"GET"}  # mounted static files declare no methods
    return sorted(methods | {"HEAD"} if "GET" in methods else methods)


async def _handle_http_exception(request: Request, error: HTTPException) -> Response:
    if error.status_code == 405:
        allowed_methods = ", ".join(_list_allowed_methods(request))
        message = f"This path does not accept {request.method}. Allowed methods: {allowed_methods}."
        return build_error_response(405, "method_not_allowed", message, {"Allow": allowed_methods})
    if error.status_code == 404:
        message = f"No route matches {request.scope['path']!r}. /docs lists the routes."
        return build_error_response(404, NotFound.code, message)
    return build_error_response(400, InvalidInput.code, error.detail)


async def _handle_disconnect(request: Request, error: ClientDisconnect) -> Response:
    return build_error_response(
        400, InvalidInput.code, "The body is truncated. Nothing was stored."
    )


def register_error_handlers(app: FastAPI) -> None:
    app.exception_handler(WordgraftError)(_handle_service_error)
    app.exception_handler(RequestValidationError)(_handle_validation_error)
    app.exception_handler(HTTPException)(_handle_http_exception)
    app.exception_handler(ClientDisconnect)(_handle_disconnect)

"""Routers whose routes check the caller's role and the query string before reading the body."""

import asyncio
from contextlib import suppress
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from starlette.types import Receive, Scope, Send

from wordgraft.core.errors import InvalidInput

from ..schemas.resources import ErrorResponse
from . import limits
from .access import Role
from .bodies import parse_json, receive_body
from .budget import Reservation
from .downloads import SLICE_BYTES, slice_response
from .estimates import estimate_json_body
from .fast_path import Handler, add_fast_path
from .query_string import QueryChecker
from .state import get_app_state, get_reservation

_ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": ErrorResponse, "description": "Client error; nothing changed"},
    "5XX": {"model": ErrorResponse, "description": "Server error"},
}


class _JsonRequest(Request):
    """A request whose body is parsed as JSON regardless of Content-Type, so `curl -d` works."""

    def __init__(self, request: Request, body: bytes) -> None:
        headers = [(b"content-type", b"application/json"), *request.scope["headers"]]
        super().__init__({**request.scope, "headers": headers}, request.receive)
        self._raw_body = body.strip()
        self._parsed_body = parse_json(body) if self._raw_body else None

    async def body(self) -> bytes:
        return self._raw_body

    async def json(self) -> Any:
        return self._parsed_body


async def _read_json_request(request: Request) -> _JsonRequest:
    async with receive_body(request, limits.MAX_REQUEST_BYTES) as (body, size):
        if (memory_bytes := estimate_json_body(size)) <= limits.UNRESERVED_BYTES:
            return _JsonRequest(request, body.read())
        await get_reservation(request).ensure_size(memory_bytes)
        return await asyncio.to_thread(lambda: _JsonRequest(request, body.read()))


def _has_body(scope: Scope) -> bool:
    for name, value in scope["headers"]:
        if name == b"transfer-encoding" or (name == b"content-length" and value != b"0"):
            return True
    return False


async def _reject_nonempty_body(request: Request) -> None:
    """Some HTTP libraries send `{}` or `null` instead of no body, so those are accepted."""
    with suppress(InvalidInput):
        if await (await _read_json_request(request)).json() in (None, {}):
            return
    route = f"{request.method} {request.scope['route'].path}"
    raise InvalidInput(f"{route} takes no request body. Send its parameters in the query string.")


class _GuardedRoute(APIRoute):
    # Not a FastAPI dependency, which would run after the body is read and slow every query.
    role: Role

    def __init__(
        self, *args: Any, openapi_extra: dict[str, Any] | None = None, **kwargs: Any
    ) -> None:
        security: dict[str, Any] = {"security": [{"key": []}]} if self.role else {}
        super().__init__(*args, openapi_extra=security | (openapi_extra or {}), **kwargs)

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        with Reservation(scope["app"].state.memory_budget) as scope["reservation"]:
            await super().handle(scope, receive, send)

    def get_route_handler(self) -> Handler:
        handler = add_fast_path(self, super().get_route_handler())
        accepts_json = bool(self.body_field)
        accepts_body = accepts_json or "requestBody" in (self.openapi_extra or {})
        # Pages and static files are outside the schema, and their URLs may hold view state.
        query_checker = QueryChecker(self) if self.include_in_schema else None

        async def handle_request(request: Request) -> Response:
            role = get_app_state(request).authorizer.authorize_request(request.scope, self.role)
            request.scope["is_admin"] = role is Role.ADMIN
            if query_checker:
                query_checker.check_query(request.scope)
            if accepts_json:
                request = await _read_json_request(request)
            elif not accepts_body and _has_body(request.scope):
                await _reject_nonempty_body(request)
            response = await handler(request)
            if (body_size := len(getattr(response, "body", b""))) > SLICE_BYTES:
                get_reservation(request).set_size(body_size)
                return slice_response(response)
            return response

        return handle_request


def create_router(role: Role, tag: str, prefix: str = "") -> APIRouter:
    """Return a router whose routes require `role`, and are listed under the OpenAPI `tag`."""
    route_class = type("Route", (_GuardedRoute,), {"role": role})
    return APIRouter(prefix=prefix, tags=[tag], route_class=route_class, responses=_ERROR_RESPONSES)

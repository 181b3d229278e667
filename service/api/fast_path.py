"""Validates all of a route's path and query parameters in one Pydantic call.

FastAPI inspects each parameter's type on every request, which adds 35-60% to the CPU time of
a neighbors query. Any request that fails this validation falls back to FastAPI's handler, which
parses list parameters and reports errors.
"""

import inspect
from collections.abc import Callable, Coroutine
from functools import cache
from typing import Any, NotRequired, TypedDict

from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, TypeAdapter, ValidationError

from .query_string import parse_query

Handler = Callable[[Request], Coroutine[Any, Any, Response]]


def add_fast_path(route: APIRoute, fallback: Handler) -> Handler:
    """Return a faster equivalent of `fallback`, FastAPI's handler of `route`, if there is one.

    The endpoint must be a coroutine function of `request` and parameters that returns a Response.
    """
    endpoint, dependant = route.endpoint, route.dependant
    signature = inspect.signature(endpoint)
    types = {
        field.name: field.field_info.annotation
        for field in dependant.path_params + dependant.query_params
    }
    if (
        dependant.dependencies
        or not inspect.iscoroutinefunction(endpoint)
        or signature.return_annotation is not Response
        or signature.parameters.keys() != {"request", *types}
    ):
        return fallback
    model_names = [name for name, base in types.items() if isinstance(base, type(BaseModel))]

    @cache  # built on first use, to reduce startup time
    def get_validator() -> Any:
        fields = {
            name: item.annotation if item.default is item.empty else NotRequired[item.annotation]
            for name, item in signature.parameters.items()
            if name in types
        }
        return TypeAdapter(TypedDict("Parameters", fields)).validator  # type: ignore[operator]

    async def handle_request(request: Request) -> Response:
        query = dict(parse_query(request.scope))
        values = query | request.path_params | dict.fromkeys(model_names, query)
        try:
            arguments = get_validator().validate_python(values)
        except ValidationError:
            return await fallback(request)
        return await endpoint(request=request, **arguments)

    return handle_request

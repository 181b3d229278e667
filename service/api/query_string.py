"""Parses the query string, and rejects the parameters that FastAPI would silently ignore."""

from typing import Any, get_args, get_origin
from urllib.parse import parse_qsl

from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import APIRoute
from starlette.types import Scope

from wordgraft.core.errors import InvalidInput

from ..schemas.validation import describe_unknown_name


def parse_query(scope: Scope) -> list[tuple[str, str]]:
    """Return the query string's name-value pairs, parsed once for each request."""
    if (pairs := scope.get("query_pairs")) is None:
        query_string = scope["query_string"].decode("latin-1")
        pairs = scope["query_pairs"] = parse_qsl(query_string, keep_blank_values=True)
    return pairs


def _accepts_list(annotation: Any) -> bool:
    return get_origin(annotation) is list or any(map(_accepts_list, get_args(annotation)))


class QueryChecker:
    def __init__(self, route: APIRoute) -> None:
        self._is_repeatable = {
            field.alias: _accepts_list(field.field_info.annotation)
            for field in get_flat_params(route.dependant)
            if field.name not in route.param_convertors
        }

    def check_query(self, scope: Scope) -> None:
        """Raise InvalidInput for an unknown name, or a scalar repeated with different values."""
        first_values: dict[str, str] = {}
        for name, value in parse_query(scope):
            if name not in self._is_repeatable:
                message = describe_unknown_name("query parameter", name, self._is_repeatable)
                raise InvalidInput(message)
            if first_values.setdefault(name, value) != value and not self._is_repeatable[name]:
                raise InvalidInput(
                    f"Query parameter {name!r} takes one value, but received "
                    f"{first_values[name]!r} and {value!r}."
                )

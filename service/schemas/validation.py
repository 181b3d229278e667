"""Messages for validation errors, which suggest the nearest known name for an unknown one."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from typing import Any, get_args

from pydantic import BaseModel

_MAX_NAME_LENGTH = 100  # difflib's time grows quadratically with it
_MAX_REPORTED_ERRORS = 5


def find_nearest_name(name: str, known_names: Collection[str], cutoff: float = 0.5) -> str | None:
    """Return the most similar of `known_names`, or None if its similarity is below `cutoff`."""
    matches = get_close_matches(name[:_MAX_NAME_LENGTH].lower(), known_names, 1, cutoff)
    return matches[0] if matches else None


def describe_unknown_name(kind: str, name: str, known_names: Collection[str]) -> str:
    """Return the message for an unknown `name`. `kind` is a singular noun, such as "field"."""
    nearest_name = find_nearest_name(name, known_names)
    suggestion = f" Did you mean {nearest_name!r}?" if nearest_name else ""
    accepted_names = ", ".join(known_names) or "none"
    return f"Unknown {kind} {name!r}.{suggestion} Accepted {kind}s: {accepted_names}."


def describe_validation_errors(errors: Iterable[Mapping[str, Any]], validated_type: Any) -> str:
    """Format Pydantic's `errors` as sentences, without their input, which may be a document.

    The fields of `validated_type` are suggested for unknown ones.
    """
    sentences = []
    # A misspelled field causes other errors, such as a missing field, so it comes first.
    sorted_errors = sorted(errors, key=lambda error: error["type"] != "extra_forbidden")
    for error in sorted_errors[:_MAX_REPORTED_ERRORS]:
        location = error["loc"]
        reason = error["msg"].removeprefix("Value error, ").rstrip(".") + "."
        if error["type"] == "extra_forbidden":
            *location, name = location
            reason = describe_unknown_name("field", name, _list_fields(validated_type, location))
        path = ".".join(map(str, location))
        sentences.append(f"{path}: {reason}" if path else reason)
    return " ".join(sentences)


def _list_fields(annotation: Any, location: Sequence[str | int]) -> list[str]:
    """List the field names of the object at the Pydantic error `location` within `annotation`."""
    models = list(_iterate_models(annotation))
    for part in location:  # list indexes and labels of union members match no field
        fields = [model.model_fields[str(part)] for model in models if part in model.model_fields]
        if fields:
            models = [model for field in fields for model in _iterate_models(field.annotation)]
    return [name for model in models for name in model.model_fields]


def _iterate_models(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _iterate_models(argument)

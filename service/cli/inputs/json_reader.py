"""Reads documents from JSON and JSONL."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from wordgraft.core.documents import encode_tokens
from wordgraft.core.errors import InvalidInput

from ...schemas.uploads import PostedDocument, convert_document
from .read_options import Document, ReadOptions

_PARSE_ERRORS = (InvalidInput, msgspec.MsgspecError, RecursionError)


def read_jsonl(lines: Iterable[str], options: ReadOptions) -> Iterator[Document]:
    """Yield a document for each non-empty JSON value in `lines`, or raise InvalidInput."""
    for line_number, line in enumerate(lines, 1):
        # Concatenated files have byte order marks at the start of a line.
        if line := line.strip().removeprefix("\ufeff"):
            location = f"Line {line_number}"
            value = _decode_json(line, location, "For a single JSON value, pass --format json.")
            yield from _convert_record(value, options, location)


def read_json(lines: Iterable[str], options: ReadOptions) -> Iterator[Document]:
    """Yield the documents of an array, `{"documents": [...]}` or a record. Raises InvalidInput."""
    hint = "For one JSON value per line, pass --format jsonl."
    value = _decode_json("".join(lines), "Invalid file", hint)
    if isinstance(value, dict):
        value = value.get("documents", value)
    for item_number, item in enumerate(value if isinstance(value, list) else [value], 1):
        yield from _convert_record(item, options, f"Item {item_number}")


def _decode_json(text: str, location: str, hint: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except _PARSE_ERRORS as error:
        raise InvalidInput(f"{location}: {error}. {hint}") from None


def _convert_record(record: Any, options: ReadOptions, location: str) -> Iterator[Document]:
    """Yield `record` as a document, unless it is empty.

    This repeats the service's validation, so that the error message can include `location`.
    """
    try:
        selected = _select_fields(record, options)
        if selected.get("text") or selected.get("tokens"):
            fields = {name: selected.get(name) for name in PostedDocument.__struct_fields__}
            document = msgspec.convert(fields, PostedDocument, strict=False)
            convert_document(document)
            encode_tokens(document.tokens or ())
            fields = msgspec.structs.asdict(document)
            yield {name: value for name, value in fields.items() if value is not None}
    except _PARSE_ERRORS as error:
        hint = "" if "--column" in str(error) else " To read only one field, pass --column."
        raise InvalidInput(f"{location}: {str(error).rstrip('.')}.{hint}") from None


def _select_fields(record: Any, options: ReadOptions) -> dict[str, Any]:
    if not isinstance(record, dict):
        return {"tokens" if isinstance(record, list) else "text": record}
    for name in [*options.columns, *filter(None, [options.id_column])]:
        if name not in record:
            raise _create_missing_field_error(repr(name), record)
    selected = record
    if options.columns:
        values = [record[name] for name in options.columns if record[name] is not None]
        if all(isinstance(value, str) for value in values):
            selected = {"text": "\n".join(values)}
        elif all(isinstance(value, list) for value in values):
            selected = {"tokens": [token for value in values for token in value]}
        else:
            types = ", ".join(type(value).__name__ for value in values)
            raise InvalidInput(f"--column must select only strings or only arrays, got {types}.")
    elif "text" not in record and "tokens" not in record:
        raise _create_missing_field_error("'text' or 'tokens'", record)
    return selected | {"id": record[options.id_column]} if options.id_column else selected


def _create_missing_field_error(expected: str, record: dict[str, Any]) -> InvalidInput:
    names = ", ".join(map(repr, list(record)[:20]))
    return InvalidInput(f"Missing field {expected}. Select one with --column from {names}.")

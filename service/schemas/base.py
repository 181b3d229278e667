"""The base class of JSON request bodies."""

from typing import Any

from pydantic import BaseModel, ConfigDict, GetCoreSchemaHandler


def _enable_fail_fast(schema: Any) -> None:
    """Stop each list's validation at its first error, since millions of errors exhaust memory."""
    if isinstance(schema, dict) and schema.get("type") == "list":
        schema["fail_fast"] = True
    if isinstance(schema, dict | list | tuple):
        for child in schema.values() if isinstance(schema, dict) else schema:
            _enable_fail_fast(child)


class StrictRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> Any:
        schema = handler(source)
        _enable_fail_fast(schema)
        return schema


def declare_example(**fields: Any) -> ConfigDict:
    """Return a config that makes /docs prefill `fields` instead of a placeholder for each field."""
    return ConfigDict(json_schema_extra={"examples": [fields]})

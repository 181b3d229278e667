"""Server configuration. The field `max_models` is read from WORDGRAFT_MAX_MODELS, and so on.

The container's health check loads this module every 10 seconds, in 50 ms of CPU time. With
pydantic-settings that takes 220 ms, so the variables are parsed here.
"""

import os
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, Self

import msgspec

from wordgraft.core.errors import WordgraftError


class ConfigError(WordgraftError, ValueError):
    """The server cannot start with this configuration. The message names the setting to change."""


@dataclass(frozen=True)
class Config:
    data: Path = Path("wordgraft-data")
    host: str = "127.0.0.1"
    port: int = 8000
    database_url: str | None = field(default=None, repr=False)  # None: SQLite in `data`
    weights_url: str | None = None  # s3://bucket/prefix or a shared directory; None: in `data`
    threads: int | None = None  # None: the number of CPUs available to the process
    replica: bool = False

    admin_key: str | None = field(default=None, repr=False)
    read_key: str | None = field(default=None, repr=False)
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    keep_versions: int = 50  # per model, excluding versions marked `keep`
    history_bytes: int = 4 << 30  # per model, for hourly and daily versions
    keep_tasks: int = 10_000  # finished task records per model
    rehearsal_delay: float = 1.0  # idle seconds before rehearsal starts

    max_body_bytes: int = 16 << 30  # a streamed request body, decompressed
    max_json_bytes: int = 128 << 20  # a JSON body or one line (text8 is one 95 MiB line)
    request_memory_bytes: int = 256 << 20  # the memory budget shared by large requests
    max_models: int = 100
    max_queue: int = 10_000  # unfinished tasks per model

    def __post_init__(self) -> None:
        for item in fields(self):
            value = getattr(self, item.name)
            minimum = 0 if item.name in ("port", "rehearsal_delay", "history_bytes") else 1
            if type(value) in (int, float) and not value >= minimum:  # also rejects NaN
                variable = _get_variable_name(item.name)
                raise ConfigError(f"{variable} must be at least {minimum}, got {value}.")
        if self.port > 65535:
            raise ConfigError(f"WORDGRAFT_PORT must be at most 65535, got {self.port}.")

    @classmethod
    def from_environment(cls, **overrides: Any) -> Self:
        """Return the configuration in the environment, treating empty variables as unset.

        `overrides` other than None take precedence. Raises ConfigError for an invalid value.
        """
        values = {name: value for name, value in overrides.items() if value is not None}
        for item in fields(cls):
            variable = _get_variable_name(item.name)
            text = os.environ.get(variable, "")
            # Kubernetes and Docker links inject WORDGRAFT_PORT=tcp://host:port for a service named
            # wordgraft. That is the service's address, not the port to listen on.
            if item.name == "port" and text.startswith(("tcp://", "udp://", "sctp://")):
                continue
            if text and item.name not in values:
                try:
                    values[item.name] = msgspec.convert(
                        text, item.type, strict=False, dec_hook=lambda type_, value: type_(value)
                    )
                except msgspec.ValidationError as error:
                    raise ConfigError(f"Invalid {variable}={text!r}: {error}.") from None
        return cls(**values)


def _get_variable_name(field_name: str) -> str:
    return f"WORDGRAFT_{field_name.upper()}"

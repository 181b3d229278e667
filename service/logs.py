"""Log formatters: JSON lines, or plain text on a terminal. Neither includes document text."""

import json
import logging
import sys
import traceback
from datetime import UTC, datetime
from typing import Any

_BUILTIN_FIELDS = {*vars(logging.makeLogRecord({})), "message", "color_message", "taskName"}


def _get_extra_fields(record: logging.LogRecord) -> dict[str, Any]:
    fields = {key: value for key, value in vars(record).items() if key not in _BUILTIN_FIELDS}
    if record.exc_info and (error := record.exc_info[1]):
        # An exception's message may contain user data, so only its type and stack are logged.
        fields["error"] = type(error).__name__
        if isinstance(error, OSError) and error.strerror:
            fields["cause"] = error.strerror
        frames = traceback.extract_tb(error.__traceback__)
        fields["stack"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
    return fields


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        return json.dumps(entry | _get_extra_fields(record), default=str)


class TerminalFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = "".join(f" {name}={value}" for name, value in _get_extra_fields(record).items())
        time = self.formatTime(record, "%H:%M:%S")
        return f"{time} {record.levelname:<7} {record.getMessage()}{fields}"


def configure_logs(level: str) -> None:
    """Log to stderr, at `level` for Wordgraft's loggers and at WARNING for all others."""
    handler = logging.StreamHandler()
    handler.setFormatter(TerminalFormatter() if sys.stderr.isatty() else JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("wordgraft").setLevel(level.upper())
    logging.captureWarnings(True)
    # FastAPI suppresses this warning, but Numba resets the warning filters while it compiles.
    handler.addFilter(lambda record: "UnsupportedFieldAttributeWarning" not in record.getMessage())

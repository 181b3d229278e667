"""The options of `add` that control parsing, shared by the readers of every format."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

type Document = dict[str, Any]  # the fields of a PostedDocument


@dataclass(frozen=True)
class ReadOptions:
    format: str | None = None  # None: inferred from the file extension
    encoding: str = "utf-8-sig"
    split: str = "line"
    columns: Sequence[str] = ()
    id_column: str | None = None
    delimiter: str | None = None  # None: detected from the first lines
    no_header: bool = False
    no_quotes: bool = False

"""Path and query parameters that several routes share."""

from typing import Annotated

from fastapi import Path, Query
from pydantic import BaseModel, Field

from ..schemas.queries import QueryFilter, ResultCount, Word
from ..schemas.records import MAX_NUMBER, MODEL_NAME_PATTERN
from .limits import MAX_PAGE_SIZE, MAX_WAIT_SECONDS


class WaitOptions(BaseModel):
    wait: bool | None = Field(None, description="Respond when the task is done, not immediately.")
    timeout: float | None = Field(
        None,
        ge=0,
        le=MAX_WAIT_SECONDS,
        description="Wait at most this many seconds, then respond with the unfinished task.",
    )

    @property
    def should_wait(self) -> bool:
        return self.timeout is not None if self.wait is None else self.wait


# Swagger UI prefills a parameter from `openapi_examples`, but not from `examples`.
ModelName = Annotated[
    str, Path(pattern=MODEL_NAME_PATTERN, openapi_examples={"news": {"value": "news"}})
]
ResourceId = Annotated[int, Path(ge=0, le=MAX_NUMBER, openapi_examples={"1": {"value": 1}})]
VersionQuery = Annotated[
    int | None, Query(ge=0, le=MAX_NUMBER, description="A retained version; the newest if unset.")
]
Offset = Annotated[int, Query(ge=0, le=MAX_NUMBER)]
Limit = Annotated[int, Query(ge=0, le=MAX_PAGE_SIZE)]
WordQuery = Annotated[Word, Query()]
ResultCountQuery = Annotated[ResultCount, Query()]
FilterQuery = Annotated[QueryFilter, Query()]
WaitQuery = Annotated[WaitOptions, Query()]

"""Wire types of OpenAI's embeddings API."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from .base import declare_example
from .queries import MAX_TEXTS, VersionedRequest, VersionedResponse
from .records import MODEL_NAME_PATTERN
from .validation import describe_unknown_name, find_nearest_name

_MISSPELLING_SIMILARITY = 0.8


class EmbeddingsRequest(VersionedRequest):
    # Clients and proxies add fields of their own, such as `user`.
    model_config = ConfigDict(extra="ignore") | declare_example(
        model="news", input="Otters swim home."
    )

    model: str = Field(pattern=MODEL_NAME_PATTERN)
    input: list[str] | str
    encoding_format: Literal["float", "base64"] | None = "float"
    dimensions: int | None = Field(
        None, description="If set, must equal the model's `vector_size`."
    )

    @model_validator(mode="before")
    @classmethod
    def _reject_misspelled_fields(cls, body: object) -> object:
        for name in body.keys() - cls.model_fields if isinstance(body, dict) else ():
            if find_nearest_name(name, cls.model_fields, _MISSPELLING_SIMILARITY):
                raise ValueError(describe_unknown_name("field", name, cls.model_fields))
        return body

    @field_validator("input", mode="before")
    @classmethod
    def _validate_input(cls, value: object) -> object:
        if isinstance(value, list):
            if not 1 <= len(value) <= MAX_TEXTS:
                raise ValueError(f"expected from 1 to {MAX_TEXTS} texts, received {len(value)}")
            if isinstance(value[0], int | list):
                raise ValueError("expected text, received token ids of another tokenizer")
        return value


class Embedding(BaseModel):
    object: Literal["embedding"]
    index: int
    embedding: list[float] | str


class Usage(BaseModel):
    prompt_tokens: int
    total_tokens: int


class EmbeddingsResponse(VersionedResponse):
    object: Literal["list"]
    model: str
    data: list[Embedding]
    usage: Usage

"""The settings of a model. The field names are stored, and are part of the API."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Architecture = Literal["skipgram", "cbow", "vlbl", "ivlbl", "glove", "time-aware"]
Objective = Literal["hierarchical", "negative", "nce"]

MAX_VECTOR_SIZE = 2048
MAX_WINDOW = 100

# The first objective of each architecture is its default.
OBJECTIVES: dict[str, tuple[str | None, ...]] = {
    "skipgram": ("hierarchical", "negative", "nce"),
    "cbow": ("hierarchical", "negative", "nce"),
    "vlbl": ("nce", "negative"),
    "ivlbl": ("nce", "negative"),
    "time-aware": ("negative",),
    "glove": (None,),
}
_LOG_BILINEAR_ARCHITECTURES = ("vlbl", "ivlbl")


class Settings(BaseModel):
    """An omitted setting takes the default for the architecture."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)

    architecture: Architecture = "skipgram"
    objective: Objective | None = None
    vector_size: int = Field(100, ge=1, le=MAX_VECTOR_SIZE)
    window: Annotated[int, Field(ge=1, le=MAX_WINDOW)] | Literal["document"] = 5
    min_count: int = Field(5, ge=1, le=1_000_000)
    sample: Annotated[float, Field(ge=0, le=1)] | Literal["auto"] = "auto"
    epochs: Annotated[int, Field(ge=1, le=1000)] | Literal["auto"] = "auto"
    alpha: Annotated[float, Field(gt=0, le=0.5)] | Literal["auto"] = "auto"
    negative: int = Field(5, ge=1, le=100)
    ns_exponent: float = Field(0.75, ge=-1, le=1)
    position_weights: bool = False
    subwords: bool = False
    min_n: int = Field(3, ge=1, le=10)
    max_n: int = Field(6, ge=1, le=10)
    bucket: int = Field(2_000_000, ge=1, le=20_000_000)
    phrases: bool = False
    phrase_threshold: float = Field(0.5, gt=0, lt=1)
    time_unit: float = Field(60.0, ge=1e-3, le=1e12)
    time_scope: int = Field(24, ge=1, le=MAX_WINDOW)
    lowercase: bool = True
    tokenizer: Literal["unicode", "whitespace"] = "unicode"
    tree_slack: float = Field(0.02, ge=0, le=1)
    rehearsal: bool = True
    half_life: int | None = Field(None, ge=100, le=10**15)
    seed: int = Field(1, ge=0, lt=2**63)

    @model_validator(mode="before")
    @classmethod
    def _apply_architecture_defaults(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        architecture = str(values.get("architecture", "skipgram"))
        defaults: dict[str, Any] = {"position_weights": architecture in _LOG_BILINEAR_ARCHITECTURES}
        if architecture in ("glove", "time-aware"):
            defaults["window"] = 10
        values = defaults | values
        if values.get("objective") is None and architecture in OBJECTIVES:
            values["objective"] = OBJECTIVES[architecture][0]
        return values

    @model_validator(mode="after")
    def _validate_combination(self) -> Self:
        if message := self._find_conflict():
            raise ValueError(message)
        return self

    def _find_conflict(self) -> str | None:
        """Return the error message for the first incompatible combination of settings, if any."""
        architecture, objective = self.architecture, self.objective
        is_word2vec = architecture in ("skipgram", "cbow")
        if architecture == "glove" and objective is not None:
            return f"architecture 'glove' takes no objective; received {objective!r}"
        if objective not in OBJECTIVES[architecture]:
            supported = " or ".join(map(repr, OBJECTIVES[architecture]))
            return f"objective must be {supported} for {architecture}; received {objective!r}"
        if self.window == "document" and not is_word2vec:
            return f'window="document" requires skipgram or cbow; received {architecture!r}'
        if self.phrases and self.window == "document":
            return 'phrases requires ordered tokens, and window="document" ignores their order'
        if self.phrases and architecture == "time-aware":
            return "phrases requires ordered tokens, and time-aware events can be simultaneous"
        if self.subwords and not is_word2vec:
            return f"subwords requires skipgram or cbow; received {architecture!r}"
        if self.position_weights and architecture not in _LOG_BILINEAR_ARCHITECTURES:
            return f"position_weights requires vlbl or ivlbl; received {architecture!r}"
        if self.min_n > self.max_n:
            return f"min_n must not exceed max_n; received {self.min_n} and {self.max_n}"
        return None

    def apply_overrides(self, **overrides: Any) -> Settings:
        """Return a copy with `overrides` applied. A new architecture also applies its defaults.

        Raises pydantic's ValidationError if the result is invalid.
        """
        values = self.model_dump()
        if overrides.get("architecture", self.architecture) != self.architecture:
            del values["objective"], values["position_weights"]
            if self.window == Settings(architecture=self.architecture).window:
                del values["window"]
        return Settings(**(values | overrides))

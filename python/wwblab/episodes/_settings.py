"""What is decided before an attempt starts: who plays, under which conditions and limits."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

Bounds = tuple[float, float] | None
UNIT = (0.0, 1.0)


class Stored(BaseModel):
    """A part of a stored format, or a tool's arguments."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Conditions(Stored):
    """The variations of the protocol. Attempts under different conditions are different tests."""

    view: Literal["blind", "code", "rules"] = "code"
    rule_report: bool = False
    scaffold: Literal["tool-loop", "one-shot"] = "tool-loop"
    helpers: bool = True
    faults: float = Field(default=0.0, ge=0, le=1)
    """The share of masks whose first purchase fails."""
    fixed_evidence: str | None = None
    """Whose purchases the attempt starts from, with no credits of its own."""
    drafts: bool = False
    mutation: int | None = Field(default=None, ge=0)
    """The seed that reorders and renames the factors."""
    interface: Literal["typed", "menu", "estimator", "json"] = "typed"
    """What a submission is: a table, that or a named estimator, only the latter, or JSON text."""
    allow_wwbcore: bool = False
    """Whether the agent's code may import ``wwbcore``."""

    @property
    def has_menu(self) -> bool:
        """Whether the agent may name the GP, and give an estimator rules of its own."""
        return self.interface in ("menu", "estimator")

    @model_validator(mode="after")
    def _menu_needs_helpers(self) -> Self:
        if self.has_menu and not self.helpers:
            raise ValueError(
                f"the interface {self.interface} names estimators, so it needs helpers"
            )
        return self


class Limits(Stored):
    """What one attempt may use. The last five hold for each calculation."""

    seconds: float = Field(default=1800, gt=0, le=7 * 86400)
    output_tokens: int = Field(default=32768, gt=0)
    tool_calls: int = Field(default=500, gt=0)
    calculations: int = Field(default=20, ge=0)
    cpu_seconds: int = Field(default=30, gt=0, le=86400)
    wall_seconds: float = Field(default=45, gt=0, le=86400)
    memory_mb: int = Field(default=2048, ge=256, le=2**20)
    disk_mb: int = Field(default=64, gt=0, le=2**20)
    output_bytes: int = Field(default=65536, gt=0, le=2**24)


class Settings(Stored):
    """One attempt's settings, as its record keeps them."""

    model: str = Field(min_length=1)
    """The name that reports use: by default the model's, or the Python agent's."""
    cohort: str
    budget: int = Field(ge=0)
    repeat: int = Field(default=0, ge=0)
    seed: int = Field(default=0, ge=0)
    """With the task and the repeat, decides which purchases fail."""
    conditions: Conditions = Field(default_factory=Conditions)
    limits: Limits = Field(default_factory=Limits)
    unconfined: bool = False
    """Whether calculations ran without the sandbox, and so could have read the truth."""
    endpoint: str | None = None
    request: dict[str, JsonValue] = Field(default_factory=dict)
    """The fields sent with each request: the model, and any such as the temperature."""
    revision: str | None = None
    """What tells the agent from others of its name: a hash of its code, or a solver's name."""

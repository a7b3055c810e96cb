"""The keys of a data set's entry that shape its problem."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from afaray.errors import InputError, unknown


def _as_text(value: Any) -> Any:
    # YAML reads the column 2019 or the class true as a number or a boolean.
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


OneOrMore = BeforeValidator(_as_list)
Name = Annotated[str, BeforeValidator(_as_text)]
Names = Annotated[list[Name], OneOrMore]
Price = Annotated[float, Field(gt=0)]
ErrorCost = Annotated[float, Field(ge=0)]


class Keys(BaseModel):
    """A mapping in the spec: unknown keys and values of the wrong type are errors."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise InputError(unknown("key", key, sorted(cls.model_fields)), (key,))
        return given


class BinaryErrorCosts(Keys):
    false_negative: ErrorCost
    false_positive: ErrorCost


class Dialect(Keys):
    """The keys that settle what a table's file leaves open."""

    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    encoding: str | None = None
    sheet: Name | None = None
    empty_values: Names = []
    verbatim: Names = []


class Options(Keys):
    drop: Names = []
    known: Names = []
    known_at_random: int = Field(0, ge=0)
    groups: dict[Name, Names] = {}
    group_cost: Literal["sum", "mean"] = "sum"
    costs: dict[Name, Price] = {}
    default_cost: Price | None = None
    discounts: dict[Name, dict[Name, Price]] = {}
    empty: Literal["block", "impute"] = "block"
    horizon: Price | None = None
    positive: Name | None = None
    error_costs: BinaryErrorCosts | list[list[ErrorCost]] | None = None

    def over(self, defaults: "Options") -> "Options":
        """`defaults` with the keys that are set here. Mappings add to those there, and an empty one clears."""
        chosen = {key: getattr(self, key) for key in self.model_fields_set & set(Options.model_fields)}
        for key in ("groups", "costs", "discounts"):
            if chosen.get(key):
                chosen[key] = getattr(defaults, key) | chosen[key]
        return defaults.model_copy(update=chosen)


def expand_groups(names: list[str], groups: dict[str, list[str]]) -> list[str]:
    return [column for name in names for column in groups.get(name, [name])]

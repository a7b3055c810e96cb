"""The keys of a data set's entry that shape its problem."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from afaray.data.reading.text import Spellings
from afaray.errors import InputError, unknown


def _as_text(value: Any) -> Any:
    # YAML reads the column 2019 or the class true as a number or a boolean.
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value


def _as_price(value: Any) -> Any:
    if isinstance(value, str):
        from afaray.data.reading.numbers import one_number  # imports pyarrow

        value = value if (number := one_number(value)) is None else number
    if isinstance(value, int | float) and value <= 0:
        raise InputError(f"a price must be greater than 0, not {value:g}. A free column goes under 'known' instead.")
    return value


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


OneOrMore = BeforeValidator(_as_list)
Name = Annotated[str, BeforeValidator(_as_text)]
Names = Annotated[list[Name], OneOrMore]
Price = Annotated[float, BeforeValidator(_as_price)]
Mark = Literal[".", ","] | None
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

    decimal: Mark = None
    day_first: bool | None = None
    sheet: Name | None = None
    empty_values: Names = []
    verbatim: Names = []


class Habits(Dialect):
    """How a table was read, so that later ones are read alike."""

    target: str | None = None
    dates: list[str] = []
    units: dict[str, str] = {}


class TableKeys(Dialect):
    target: Name | None = None
    categorical: Names = []
    split_by: Name | None = None
    split_column: Name | None = None


class Options(Keys):
    drop: Names = []
    known: Names = []
    known_at_random: int = Field(0, ge=0)
    groups: dict[Name, Names] = {}
    group_cost: Literal["sum", "mean"] = "sum"
    costs: dict[Name, Price] | str = {}
    default_cost: Price | None = None
    discounts: dict[Name, dict[Name, Price]] = {}
    empty: Literal["block", "impute"] = "block"
    horizon: float | None = Field(None, gt=0)
    positive: Name | None = None
    error_costs: BinaryErrorCosts | list[list[ErrorCost]] | None = None
    report_by: Names = []

    @property
    def prices(self) -> dict[str, float]:
        """`costs`, once a price list's file has been read into it."""
        assert not isinstance(self.costs, str)
        return self.costs

    def over(self, defaults: "Options") -> "Options":
        """`defaults` with the keys that are set here. Mappings add to those there, and an empty one clears."""
        chosen = {key: getattr(self, key) for key in self.model_fields_set & set(Options.model_fields)}
        for key in ("groups", "costs", "discounts"):
            if chosen.get(key):
                chosen[key] = getattr(defaults, key) | chosen[key]
        return defaults.model_copy(update=chosen)


def expand_groups(names: list[str], groups: dict[str, list[str]]) -> list[str]:
    spellings = Spellings(groups)
    return [column for name in names for column in groups.get(spellings.own(name), [name])]

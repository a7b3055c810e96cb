"""What every mapping in a spec shares."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator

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


class Keys(BaseModel):
    """A mapping in the spec: unknown keys and values of the wrong type are errors."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields or cls.model_fields[key].exclude:
                public = sorted(name for name, field in cls.model_fields.items() if not field.exclude)
                raise InputError(unknown("key", key, public), (key,))
        return given

"""The pydantic types that rubrics, panels and recipes are made of."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Self

from more_itertools import duplicates_everseen
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from common.errors import listing
from common.text import storable


def spelled(value: Any) -> Any:
    """TOML lets people write options as numbers or booleans."""
    return str(value).lower() if isinstance(value, bool | int | float) else value


def listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Text = Annotated[str, AfterValidator(storable)]
Key = Annotated[Text, BeforeValidator(spelled), Field(min_length=1, max_length=200)]
Keys = Annotated[list[Key], BeforeValidator(listed)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Without its cached properties, which pydantic would copy although they may be stale."""
        copy = super().model_copy(update=update, deep=deep)
        for name in vars(copy).keys() - type(self).model_fields.keys():
            del vars(copy)[name]
        return copy


def class_from(table: Mapping[str, type[BaseModel]], field: str, default: str) -> BeforeValidator:
    """Validates a value as the class that its `field` names in the table."""

    def validate(given: Any) -> Any:
        name = str(given.get(field, default) if isinstance(given, dict) else default).strip()
        if name not in table:
            raise ValueError(f'"{name}" is not a known {field}. Choose from: {listing(table)}')
        return table[name].model_validate(given) if isinstance(given, dict) else given

    return BeforeValidator(validate)


def check_names_differ(names: Iterable[str], what: str) -> None:
    for name in duplicates_everseen(filter(None, names)):
        raise ValueError(f'two {what} are called "{name}"; give each its own name')

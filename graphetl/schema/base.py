"""What every section of the schema shares: its base class, its exception and the common types of values."""

import re
from collections.abc import Callable
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, ValidationError, model_validator

from graphetl.storage.locations import shown
from graphetl.text import nearest, quoted

_FOLDER_NAME_BYTES = 200


class Mistake(ValueError):
    """A complaint about the key at `path`, which starts below the section that raises it."""

    def __init__(self, message: str, *path: str | int) -> None:
        super().__init__(message)
        self.path = path


class Section(BaseModel):
    """One mapping of the schema, validated and frozen. `model_copy(update=...)` gives a changed copy."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        defer_build=True,
        allow_inf_nan=False,
        serialize_by_alias=True,
    )

    @model_validator(mode="wrap")
    @classmethod
    def _known_keys(cls, data: object, validate: Callable[[object], Self]) -> Self:
        """Report every unknown key with the nearest known one, beside all other errors."""
        try:
            return validate({} if data is None else data)  # a key with no value is an empty section
        except ValidationError as error:
            details: list[Any] = error.errors()
            for detail in details:
                if detail["type"] == "extra_forbidden":
                    key = str(detail["loc"][-1])
                    known = [field.alias or name for name, field in cls.model_fields.items()]
                    mistake = Mistake(f"unknown key {quoted(key)}; {nearest(key, known)}")
                    detail.update(type="value_error", ctx={"error": mistake})
            raise ValidationError.from_exception_data(error.title, details) from None

    @model_validator(mode="after")
    def _checked(self) -> Self:
        self.check()
        return self

    def check(self) -> None:
        """Raise a `Mistake` for keys that do not fit together. It runs once each key has a value of the right type."""

    def refuse(self, reason: str, *keys: str) -> None:
        """Raise a `Mistake` for the first of `keys` that was written, so that no key is accepted and then ignored."""
        for key in keys:
            if key in self.model_fields_set:
                raise Mistake(f"`{key}` {reason}", key)


def shorthand(key: str, short: Any, full: Any) -> BeforeValidator:
    """A validator that lets the mapping `{key: value}` be written as the value alone.

    `short` is the value's type and `full` is the mapping's. Only the JSON Schema reads them.
    """

    def expand(value: object) -> object:
        return value if isinstance(value, dict | Section) else {key: value}

    return BeforeValidator(expand, json_schema_input_type=short | full)


def _as_list(value: object) -> object:
    return value if isinstance(value, list) else [value]


_ONE_OR_MORE = BeforeValidator(_as_list, json_schema_input_type=str | list[str])

Count = Annotated[int, Field(strict=True, ge=1)]
Name = Annotated[str, Field(min_length=1)]
Names = Annotated[list[Name], Field(min_length=1), _ONE_OR_MORE]
PathText = Annotated[Name, PlainSerializer(shown, when_used="json")]  # the manifest gets no credentials
Paths = Annotated[list[PathText], Field(min_length=1), _ONE_OR_MORE]


def require_known(name: str, known: list[str], noun: str, key: tuple[str | int, ...]) -> None:
    """Raise a `Mistake` at `key` for a name that is not among the known ones."""
    if name not in known:
        raise Mistake(f"{quoted(name)} is not a known {noun}; {nearest(name, known)}", *key)


def is_folder_name(text: str) -> bool:
    """Whether a split may be called this. Readers of Parquet folders skip names that start with `_` or `.`."""
    return bool(re.fullmatch(r"[^\W_][\w .+=@-]*", text)) and len(text.encode()) <= _FOLDER_NAME_BYTES

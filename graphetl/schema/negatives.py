"""The schema of a link task's negatives."""

from functools import cache
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter, ValidatorFunctionWrapHandler, WrapValidator

from graphetl import limits
from graphetl.schema.base import Name, Section, shorthand

_Count = Annotated[int, Field(strict=True, ge=0, le=limits.NEGATIVES)]


class NegativeRule(Section):
    """How many negatives each positive gets, and how their second roots are drawn."""

    count: _Count
    """Negatives for each positive."""
    strategy: Literal["uniform", "degree", "historical"] = Field("uniform", alias="from")
    """Uniformly, in proportion to their edges, or from the first root's earlier partners."""


_BySplit = dict[Name, Annotated[NegativeRule, shorthand("count", int, NegativeRule)]]


@cache
def _adapter(is_by_split: bool) -> TypeAdapter[Any]:
    return TypeAdapter(_BySplit if is_by_split else _Count)


def _one_form(value: object, _: ValidatorFunctionWrapHandler) -> object:
    """Stands in for pydantic's validation, which would complain once for each member of the union."""
    if isinstance(value, dict) and ("count" in value or "from" in value):
        return NegativeRule.model_validate(value)
    return _adapter(isinstance(value, dict)).validate_python(value)


Negatives = Annotated[_Count | NegativeRule | _BySplit, WrapValidator(_one_form)]
"""One number or one rule for all splits, or one for each split by name."""

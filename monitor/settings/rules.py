"""The `[[rules]]` tables."""

import csv
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from oddlot._monitor.settings.base import Section
from oddlot._monitor.settings.detection import Column, Duration


def _listed(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else [given]


Comparison = Literal["<", "<=", "==", "!=", ">=", ">"]
Standard = Literal["lei", "isin", "cusip", "iban", "bic", "currency", "country"]
Value = str | bool | int | float
Values = Annotated[list[Value], BeforeValidator(_listed), Field(min_length=1)]
Columns = Annotated[list[Column], BeforeValidator(_listed)]

BOUNDS = ("min", "max", "above", "below")
TESTS_OF_ONE_RECORD = (
    *("required", *BOUNDS, "forbidden", "forbid_nines", "allowed", "allowed_file", "spellings", "pattern", "standard"),
    *("compare", "sum", "product"),
)
TESTS_WITH_MEMORY = ("determined_by", "unique_within")
# A key on the left means nothing without one of those on the right.
NEEDS = {
    "compare": ("other",),
    "other": ("compare",),
    "grace": ("compare",),
    "minus": ("sum",),
    "tolerance": ("sum", "product"),
    "rounding": ("sum", "product"),
    "ignore_sign": ("sum", "product"),
    "unique_with": ("unique_within",),
}


class Rule(Section):
    """What must hold of one column. An empty cell breaks only `required`."""

    field: Column
    name: str | None = None

    when: dict[Column, Values] = {}
    when_filled: Columns = []
    unless: dict[Column, Values] = {}

    required: bool = False
    min: float | None = None
    max: float | None = None
    above: float | None = None
    below: float | None = None
    forbidden: Values | None = None
    forbid_nines: bool = False

    allowed: list[Value] | None = None
    allowed_file: Path | None = None
    spellings: Annotated[list[str], Field(min_length=1)] | None = None
    pattern: str | None = None
    standard: Standard | None = None

    compare: Comparison | None = None
    other: Column | None = None
    grace: Duration | None = None

    sum: Columns = []
    minus: Columns = []
    product: Columns = []
    tolerance: float = Field(0, ge=0, allow_inf_nan=False)
    rounding: float = Field(0.01, ge=0, allow_inf_nan=False)
    ignore_sign: bool = False

    determined_by: Columns = []
    unique_within: Duration | None = None
    unique_with: Columns = []

    @property
    def columns(self) -> list[str]:
        """Every column that the rule reads, once."""
        names = [self.field, *filter(None, [self.other]), *self.terms, *self.determined_by, *self.unique_with]
        return list(dict.fromkeys([*names, *self.when, *self.when_filled, *self.unless]))

    @property
    def terms(self) -> list[str]:
        return [*self.sum, *self.minus, *self.product]

    @property
    def number_columns(self) -> list[str]:
        return [self.field, *self.terms] if self.terms or self._uses(*BOUNDS) else []

    @property
    def has_memory(self) -> bool:
        """Whether a record is judged by earlier ones."""
        return bool(self._uses(*TESTS_WITH_MEMORY))

    @property
    def remembered_by(self) -> dict[str, Any]:
        """The keys that decide what the rule's memory holds."""
        keys = {"field", "determined_by", "unique_with", "when", "when_filled", "unless"}
        return self.model_dump(mode="json", include=keys)

    @cached_property
    def listed_codes(self) -> frozenset[str]:
        """The first column of `allowed_file`, read once."""
        return _read_codes(self.allowed_file) if self.allowed_file else frozenset()

    def _uses(self, *keys: str) -> list[str]:
        return [key for key in keys if getattr(self, key) != type(self).model_fields[key].default]

    @field_validator("allowed_file")
    @classmethod
    def _beside_the_configuration(cls, path: Path | None, info: ValidationInfo) -> Path | None:
        return path and Path((info.context or {}).get("folder", ""), path).absolute()

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        import polars as pl

        try:
            for tried in (pattern, whole_cell(pattern)) if pattern is not None else ():
                pl.Series([""]).str.contains(tried)
        except pl.exceptions.PolarsError as error:
            reasons = [line for line in str(error).splitlines() if line.startswith("error: ")] or ["it is too large"]
            raise ValueError(f"{pattern!r} is not a regular expression: {reasons[0].removeprefix('error: ')}") from None
        return pattern

    @model_validator(mode="after")
    def _check(self) -> Self:
        for key, partners in NEEDS.items():
            if self._uses(key) and not self._uses(*partners):
                raise ValueError(f"`{key}` needs `{'` or `'.join(partners)}`.")
        tests = self._uses(*TESTS_OF_ONE_RECORD, *TESTS_WITH_MEMORY)
        if not tests:
            raise ValueError(f"a rule needs one of `{'`, `'.join((*TESTS_OF_ONE_RECORD, *TESTS_WITH_MEMORY))}`.")
        if self.determined_by and self.unique_within:
            raise ValueError("`determined_by` and `unique_within` each need a rule of their own.")
        if self.sum and self.product:
            raise ValueError("a rule has a `sum` or a `product`, not both.")
        if self.field in (*self.terms, *self.determined_by):
            raise ValueError(f"{self.field!r} cannot be worked out from itself.")
        if self.grace and self.compare == "!=":
            raise ValueError("`grace` does not go with `!=`.")
        for low in self._uses("min", "above"):
            for high in self._uses("max", "below"):
                if getattr(self, low) > getattr(self, high):
                    raise ValueError(f"`{low}` is above `{high}`.")
        _ = self.listed_codes
        return self


def whole_cell(pattern: str) -> str:
    return f"^(?:{pattern})$"


def _read_codes(path: Path) -> frozenset[str]:
    import polars as pl

    from oddlot._monitor.cells import parse_labels

    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
        codes = [row[0] for row in csv.reader(lines) if row] if path.suffix.lower() == ".csv" else lines
    except OSError as error:
        raise ValueError(f"cannot read `allowed_file` {path}: {error.strerror}.") from None
    except (UnicodeError, csv.Error):
        raise ValueError(f"`allowed_file` {path} must be text in UTF-8, with one value on each line.") from None
    if (labels := parse_labels(pl.Series(codes, dtype=pl.String)).drop_nulls()).is_empty():
        raise ValueError(f"`allowed_file` {path} is empty. Write one value on each line.")
    return frozenset(labels.to_list())

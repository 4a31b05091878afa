"""Setting declarations, from which the forms, the command-line flags and the reference are generated."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from core.errors import InputError, make_unknown_name_error


def declare_setting(default: Any, help: str, group: str, required_trait: str | None = None, **constraints: Any) -> Any:
    """Declare a setting that applies only to a model or dataset with `required_trait`, if one is given."""
    return Field(
        default, description=help, json_schema_extra={"group": group, "applies": required_trait}, **constraints
    )


def _split_items(value: Any) -> Any:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return [value] if isinstance(value, int) else value


CommaSeparated = BeforeValidator(_split_items)  # accepts a list written as "64,64"


def format_value(value: Any) -> str:
    """Format `value` as it is typed in a flag or a form."""
    if isinstance(value, tuple | list):
        return ",".join(map(format_value, value))
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return "" if value is None else str(value)


@dataclass(frozen=True)
class Declaration:
    """The metadata of one setting."""

    name: str
    default: Any
    help: str
    group: str
    required_trait: str | None
    value_type: str  # "integer", "number", "boolean", "string" or "array"
    choices: tuple[str, ...]  # empty unless the setting is an enumeration or a boolean
    allowed_values: str  # description of the choices or the range

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")


_TYPE_DESCRIPTIONS = {"integer": "a whole number", "number": "a number", "string": "text"}
_BOUND_DESCRIPTIONS = {
    "minimum": "at least",
    "exclusiveMinimum": "above",
    "maximum": "at most",
    "exclusiveMaximum": "below",
}


def _get_choices(schema: Mapping[str, Any]) -> tuple[str, ...]:
    return ("false", "true") if schema["type"] == "boolean" else tuple(schema.get("enum", ()))


def _describe_allowed_values(schema: Mapping[str, Any]) -> str:
    if choices := _get_choices(schema):
        return f"{', '.join(choices[:-1])} or {choices[-1]}"
    if schema["type"] == "array":
        return f"a list with commas, each {_describe_allowed_values(schema['items'])}"
    bounds = " and ".join(
        f"{description} {schema[key]:,.10g}" for key, description in _BOUND_DESCRIPTIONS.items() if key in schema
    )
    return ", ".join(filter(None, [_TYPE_DESCRIPTIONS[schema["type"]], bounds]))


@cache
def _build_declarations(model: type[BaseModel]) -> dict[str, Declaration]:
    declarations = {}
    for name, field in model.model_json_schema()["properties"].items():
        schema = field.get("anyOf", [field])[0]
        default = model.model_fields[name].default
        metadata = field["description"], field["group"], field["applies"]
        declarations[name] = Declaration(
            name, default, *metadata, schema["type"], _get_choices(schema), _describe_allowed_values(schema)
        )
    return declarations


class DeclaredSettings(BaseModel):
    """Base class of immutable settings, whose validation errors name the field and its allowed values."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    @classmethod
    def get_declarations(cls) -> dict[str, Declaration]:
        """Return the declaration of each setting, keyed by name."""
        return _build_declarations(cls)

    @classmethod
    def from_values(cls, values: Mapping[str, Any]) -> Self:
        """Validate `values`, which may be typed values or strings. None selects the default."""
        try:
            return cls(**{name: value for name, value in values.items() if value is not None})
        except ValidationError as error:
            first_error = error.errors()[0]
            name = str(first_error["loc"][0])
            if name not in cls.model_fields:
                raise make_unknown_name_error("setting", name, cls.model_fields, name) from None
            declaration, value_text = cls.get_declarations()[name], format_value(values[name])
            if declaration.choices:
                raise make_unknown_name_error(name, value_text, declaration.choices, name) from None
            is_from_validator = first_error["type"] == "value_error"
            allowed_values = first_error["ctx"]["error"] if is_from_validator else declaration.allowed_values
            raise InputError(f"{name} must be {allowed_values}; got {value_text!r}.", name) from None

    def get_non_default_values(self) -> dict[str, Any]:
        """Return the values that differ from the declared defaults, as JSON and TOML types."""
        return self.model_dump(mode="json", exclude_defaults=True)

"""The JSON Schema by which arguments are screened."""

from collections.abc import Mapping
from typing import Any

from pydantic.json_schema import JsonSchemaValue

from sureloop.tools.arguments.describing import Lenient, fields_of

Schema = Mapping[str, Any]

DROPS_OTHERS = "dropsOthers"


class Guide(Lenient):
    """Unlike the schema that a model is shown, this one marks decimals and the author's own validators."""

    def decimal_schema(self, schema: Any) -> JsonSchemaValue:
        return {"type": "number", "format": "decimal"}

    def function_before_schema(self, schema: Any) -> JsonSchemaValue:
        return _or_custom(super().function_before_schema(schema))

    def function_wrap_schema(self, schema: Any) -> JsonSchemaValue:
        return _or_custom(super().function_wrap_schema(schema))

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        return _closed(super().model_schema(schema), schema)

    def typed_dict_schema(self, schema: Any) -> JsonSchemaValue:
        return _closed(super().typed_dict_schema(schema), schema)

    def dataclass_schema(self, schema: Any) -> JsonSchemaValue:
        return _closed(super().dataclass_schema(schema), schema)


def _or_custom(described: JsonSchemaValue) -> JsonSchemaValue:
    """The author's own validator comes first, and may make sense of any text."""
    return {"anyOf": [described, {"type": "string", "format": "custom"}]}


def _closed(described: JsonSchemaValue, schema: Schema) -> JsonSchemaValue:
    """Marks a class that has only the fields shown, and that drops others merely by Pydantic's default."""
    config = schema.get("config", {})
    has_other_names = config.get("validate_by_name") or any(
        isinstance(field.get("validation_alias"), list) for field in fields_of(schema).values()
    )
    extra = config.get("extra_fields_behavior")
    if "properties" not in described or has_other_names or extra in ("allow", "ignore"):
        return described
    return {"additionalProperties": False, DROPS_OTHERS: extra is None} | described

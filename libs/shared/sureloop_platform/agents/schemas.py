"""An agent's `input` and `output` schemas. Only services import this: the SDK has no validator."""

import json
from functools import lru_cache
from typing import Any

import jsonschema_rs


def validator_of(schema: dict[str, Any]) -> jsonschema_rs.Validator:
    try:
        return _compiled(json.dumps(schema, allow_nan=False))
    except (ValueError, TypeError, jsonschema_rs.ReferencingError) as error:
        raise ValueError(str(error).partition("\n")[0]) from None


@lru_cache(maxsize=256)
def _compiled(schema: str) -> jsonschema_rs.Validator:
    # Otherwise a `$ref` could make us fetch a URL or read a file.
    return jsonschema_rs.validator_for(json.loads(schema), offline=True)

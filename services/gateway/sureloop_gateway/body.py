"""Reading a JSON body within limits."""

import asyncio
from typing import Any, TypeVar

from fastapi import Request
from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from sureloop.protocol.text import TooDeep, parse_json
from sureloop_platform.http.problems import Problem, first_invalid
from sureloop_platform.http.requests import limited

M = TypeVar("M", bound=BaseModel)

# Room for the largest recording, in base64.
MAX_BODY_BYTES = 36 * 1024 * 1024
_PARSE_INLINE_BYTES = 256 * 1024


class Wire(BaseModel):
    """JSON as clients write and read it."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, frozen=True)


async def read_json(request: Request, if_empty: Any = None) -> Any:
    too_large = Problem(413, "body_too_large", "A request may hold 36 MiB at most.", field="body")
    body = await limited(request, MAX_BODY_BYTES, too_large).body()
    try:
        if not body and if_empty is not None:
            return if_empty
        if len(body) > _PARSE_INLINE_BYTES:
            return await asyncio.to_thread(parse_json, body)
        return parse_json(body)
    except TooDeep as error:
        raise Problem(422, "too_deep", f"{error}.", field="body") from None
    except ValueError as error:
        raise Problem(400, "malformed_json", f"This is not JSON: {error}", field="body") from None


def validated(model: type[M], value: Any, within: str = "") -> M:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        raise first_invalid(error.errors(), within) from None


def documented(model: type[BaseModel]) -> dict[str, Any]:
    """The OpenAPI description of a body that a route reads by itself."""
    schema = model.model_json_schema()
    definitions = schema.pop("$defs", {})

    def inlined(node: Any) -> Any:
        if isinstance(node, list):
            return [inlined(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            return inlined(definitions[node["$ref"].rpartition("/")[2]])
        return {key: inlined(value) for key, value in node.items()}

    return {"requestBody": {"required": True, "content": {"application/json": {"schema": inlined(schema)}}}}

"""Turns the loop's request into one that this model accepts, as its traits say."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from sureloop_agent_loop.core.builtins.read_file import READ_FILE
from sureloop_agent_loop.core.builtins.read_result import READ_RESULT
from sureloop_agent_loop.models.declarations import Declared, declared
from sureloop_agent_loop.models.history import shaped_history
from sureloop_agent_loop.models.names import Aliases
from sureloop_agent_loop.models.port import Json, ModelRequest
from sureloop_agent_loop.models.traits import Traits

_SET_BY_ADAPTERS = ("model", "messages", "tools", "stream", "stream_options")
_ONLY_WITH_TOOLS = ("tool_choice", "parallel_tool_calls")
_FOR_READING = (READ_RESULT.name, READ_FILE.name)
_SAMPLERS = ("temperature", "top_p", "top_k")


def shaped(
    request: ModelRequest, traits: Traits, declare: Callable[[Sequence[Json], Traits], Declared] = declared
) -> tuple[ModelRequest, Aliases]:
    """The aliases turn the reply's calls back into those that the loop knows."""
    if traits.responses_if_reasoning and _reasons(dict(request.parameters), traits):
        traits = replace(traits, wire="responses")
    if not traits.takes_tools and all(tool["function"]["name"] in _FOR_READING for tool in request.tools):
        # A chat without tools must not fail over a long message. An agent's own tools are never dropped.
        request = replace(request, tools=())
    tools, aliases = declare(request.tools, traits)
    messages = shaped_history(request.messages, traits, aliases)
    name = request.model
    return replace(
        request,
        model=f"{traits.prefix}/{name.partition('/')[2]}" if traits.prefix else name,
        messages=messages,
        tools=tools,
        parameters=_parameters(request, messages, traits),
        traits=traits,
    ), aliases


def _parameters(request: ModelRequest, messages: list[Json], traits: Traits) -> Json:
    given = {**traits.defaults, **_response_format(request, traits), **request.parameters}
    if "max_completion_tokens" in given:
        given.pop("max_tokens", None)
    left_out = {*_SET_BY_ADAPTERS, *traits.refuses, *(() if request.tools else _ONLY_WITH_TOOLS)}
    if traits.sampling == "neither" or (traits.reasoning_fixes_sampling and _reasons(given, traits)):
        left_out.update(_SAMPLERS)
    elif traits.sampling == "one" and given.get("temperature") is not None:
        left_out.add("top_p")
    is_adaptive = (given.get("thinking") or {}).get("type") == "adaptive"
    if traits.thinking_needs_blocks and not is_adaptive and _began_without_thinking(messages):
        left_out.update(("thinking", "reasoning_effort", "reasoning"))
    return {
        traits.max_tokens if name == "max_tokens" else name: value
        for name, value in given.items()
        if name not in left_out and value is not None
    }


def _response_format(request: ModelRequest, traits: Traits) -> Json:
    schema = request.output_schema
    is_able = traits.structured == "always" or (traits.structured == "without_tools" and not request.tools)
    if not (is_able and schema and schema.get("type") == "object"):
        return {}
    described = {"name": "answer", "schema": schema, "strict": _is_closed(schema)}
    return {"response_format": {"type": "json_schema", "json_schema": described}}


def _is_closed(schema: object) -> bool:
    """Strict mode wants each object to require all of its properties, and to allow no others."""
    if not isinstance(schema, dict):
        return not isinstance(schema, list) or all(map(_is_closed, schema))
    is_open = schema.get("type") == "object" and (
        schema.get("additionalProperties") is not False
        or set(schema.get("required", ())) != set(schema.get("properties", ()))
    )
    return not is_open and all(map(_is_closed, schema.values()))


def _reasons(parameters: Json, traits: Traits) -> bool:
    parameters = parameters | (parameters.get("extra_body") or {})
    asked = (
        parameters.get("reasoning_effort")
        or (parameters.get("reasoning") or {}).get("effort")
        or (parameters.get("thinking") or {}).get("type")
    )
    return asked not in ("none", "disabled") if asked else traits.reasons_by_default


def _began_without_thinking(messages: list[Json]) -> bool:
    """Whether the first step since the user spoke has no signed thinking, as when another model took it."""
    last_user = max((i for i, message in enumerate(messages) if message["role"] == "user"), default=0)
    first = next((message for message in messages[last_user:] if message.get("tool_calls")), None)
    return first is not None and not (first.get("thinking_blocks") or first.get("reasoning_details"))

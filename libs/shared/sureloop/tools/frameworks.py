"""CrewAI's and LangChain's tools, known by their shape, so that neither is imported."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from sureloop.tools.arguments.describing import Described
from sureloop.tools.arguments.problems import InvalidArguments, describe, problems_in
from sureloop.tools.arguments.schemas import CONTEXT, SchemaSignature, WrittenArguments, usable_name
from sureloop.tools.arguments.screening import Screening
from sureloop.tools.arguments.screening_schema import DROPS_OTHERS, Guide
from sureloop.tools.arguments.signature import Arguments, validated
from sureloop.tools.values import File, Result, ToolError


class FrameworkTool(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def description(self) -> str: ...


class ModelSignature:
    """Checks arguments with the tool's own model, and leaves converting them to the framework."""

    context_parameter: str | None = CONTEXT
    takes_files = False

    def __init__(self, shown: Any, model: Any, description: str) -> None:
        self.description = description.strip()
        self.schema = _top_level(shown.model_json_schema(schema_generator=Described))
        self._guide = _top_level(shown.model_json_schema(schema_generator=Guide)) | {DROPS_OTHERS: False}
        self._model = model if hasattr(model, "model_validate") else shown
        # Of the hidden arguments only the call's id can be required, and any text stands in for it.
        fields = self._model.model_fields
        self._ids = {name: "" for name in _injected(model, shown) if fields[name].is_required()}

    def parse(self, arguments: str, files: list[File] | None = None) -> Arguments:
        # An approval function reads these values unconverted, and "false" would be true to it.
        screening = Screening(arguments, self._guide, same_kinds=True)
        written = screening.value
        whole = written | self._ids if isinstance(written, dict) else written
        validated(screening, partial(self._model.model_validate, whole))
        return WrittenArguments(written, self.schema["properties"])


@dataclass(frozen=True)
class Adapted:
    name: str
    function: Callable[..., Any]
    signature: ModelSignature | SchemaSignature


def adapt(tool: Any) -> Adapted | None:
    """None for anything that is neither framework's."""
    if _has(tool, "name", "description", "invoke", "ainvoke", "tool_call_schema"):
        function, signature = _from_langchain(tool)
    elif _has(tool, "name", "description", "run", "_run", "args_schema"):
        function, signature = _from_crewai(tool)
    else:
        return None
    # A CrewAI tool's name is often a title, such as "Search the Web".
    return Adapted(usable_name(tool.name.lower() if " " in tool.name else tool.name), function, signature)


def _from_crewai(tool: Any) -> tuple[Callable[..., Any], ModelSignature | SchemaSignature]:
    def read(returned: Any) -> Any:
        if _is_a(returned, "ToolFailure"):
            raise ToolError(returned.message)
        return returned

    def run(**arguments: Any) -> Any:
        del arguments[CONTEXT]
        return read(tool.run(**arguments))

    async def run_async(**arguments: Any) -> Any:
        del arguments[CONTEXT]
        return read(await tool.arun(**arguments))

    is_async = inspect.iscoroutinefunction(tool.func) if hasattr(tool, "func") else _has_own_arun(tool)
    # Older releases put the name and the schema in front of it.
    description = tool.description.rpartition("\nTool Description: ")[2]
    signature = _signature(tool.args_schema, tool.args_schema, inspect.cleandoc(description))
    return run_async if is_async and hasattr(tool, "arun") else run, signature


def _from_langchain(tool: Any) -> tuple[Callable[..., Any], ModelSignature | SchemaSignature]:
    model = getattr(tool, "args_schema", None)
    if model is None and hasattr(tool, "func"):
        # The oldest form, which takes one string.
        shown = {"properties": tool.args, "required": list(tool.args), "additionalProperties": False}
    else:
        shown = tool.tool_call_schema
    injected = _injected(model, tool.tool_call_schema)
    # Only a whole call is told its id, its artifact and whether it failed. But its result comes as text.
    as_call = (
        injected
        or getattr(tool, "handle_tool_error", False)
        or getattr(tool, "handle_validation_error", False)
        or getattr(tool, "response_format", "content") != "content"
    )

    def request(arguments: dict[str, Any]) -> tuple[Any, Any]:
        ctx = arguments.pop(CONTEXT)
        call = {"type": "tool_call", "id": ctx.call_id, "name": tool.name, "args": arguments}
        return call if as_call else arguments, {"configurable": {"tool_context": ctx}}

    def run(**arguments: Any) -> Any:
        with _tool_exceptions():
            return _read_message(tool.invoke(*request(arguments)))

    async def run_async(**arguments: Any) -> Any:
        with _tool_exceptions():
            return _read_message(await tool.ainvoke(*request(arguments)))

    # `ainvoke` would run a plain function in a shared pool, where we could not tell when it really ends.
    is_async = tool.coroutine is not None if hasattr(tool, "coroutine") else _has_own_arun(tool)
    signature = _signature(shown, model, tool.description)
    return run_async if is_async else run, signature


def _injected(model: Any, shown: Any) -> list[str]:
    """The arguments that LangChain hides from a model. Of those, we can fill only the call's id."""
    fields = getattr(model, "model_fields", {})
    hidden = [name for name in fields if name not in getattr(shown, "model_fields", fields)]
    for name in hidden:
        is_id = any(_is_a(mark, "InjectedToolCallId") for mark in fields[name].metadata)
        if fields[name].is_required() and not is_id:
            raise ValueError(
                f"nothing here can inject `{name}`. Take a RunnableConfig, and read who is calling "
                'from config["configurable"]["tool_context"]'
            )
    return hidden


def _read_message(returned: Any) -> Any:
    if not _is_a(returned, "ToolMessage"):
        return returned
    if returned.status == "error":
        raise ToolError(returned.content)
    return returned.content if returned.artifact is None else Result(returned.artifact, returned.content)


@contextmanager
def _tool_exceptions() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if _is_a(error, "ToolException"):
            raise ToolError(str(error)) from error
        raise


def _signature(shown: Any, model: Any, description: str) -> ModelSignature | SchemaSignature:
    """`shown` is what the model may write, and `model` has the tool's own validators."""
    if hasattr(shown, "model_json_schema"):
        return ModelSignature(shown, model, description)
    if isinstance(shown, dict):
        return SchemaSignature(_untitled(shown), description)

    def check(arguments: Any) -> None:
        try:
            model.parse_obj(arguments)
        except ValueError as invalid:
            if not hasattr(invalid, "errors"):
                raise
            raise InvalidArguments(describe(problems_in(invalid.errors(), arguments))) from None

    # Pydantic 1 would make 1 of 1.5, so the schema is checked first.
    schema = {"additionalProperties": False, **_untitled(shown.schema())}
    return SchemaSignature(schema, description, check if hasattr(model, "parse_obj") else None)


def _top_level(schema: dict[str, Any]) -> dict[str, Any]:
    """Closed, or a model could supply an argument that is meant to be hidden from it."""
    # A model that refers to itself is only a reference, and one with a validator is a choice in the guide.
    root = schema["$defs"][schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
    while "anyOf" in root:
        root = root["anyOf"][0]
    definitions = {"$defs": schema["$defs"]} if "$defs" in schema else {}
    return {"additionalProperties": False, "properties": {}, **_untitled(root), **definitions}


def _untitled(schema: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in schema.items() if key not in ("title", "description")}


def _has_own_arun(tool: Any) -> bool:
    """Both base classes define `_arun`, and many a tool overrides it only to say that it has none."""
    owner = next((kind for kind in type(tool).__mro__ if "_arun" in vars(kind)), None)
    if owner is None or owner.__name__ == "BaseTool":
        return False
    return "NotImplementedError" not in inspect.unwrap(tool._arun).__code__.co_names


def _has(tool: Any, *attributes: str) -> bool:
    return all(hasattr(tool, attribute) for attribute in attributes)


def _is_a(value: Any, class_name: str) -> bool:
    kind = value if isinstance(value, type) else type(value)
    return any(base.__name__ == class_name for base in kind.__mro__)

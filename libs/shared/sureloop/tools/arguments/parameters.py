"""What Python knows of a tool's function: its name, its docstrings, and the parameters that a model fills."""

import inspect
import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any, NotRequired, Required, get_args, get_origin

from typing_extensions import Format, get_type_hints, is_typeddict

from sureloop.tools.context import ToolContext

Parameter = inspect.Parameter


class Parameters:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.context: str | None = None
        # Each argument's type, and its default or `Parameter.empty`.
        self.arguments: dict[str, tuple[Any, Any]] = {}
        self._function = function
        # What `partial` has bound may be a secret, and is not the model's to see or to change.
        bound = {name for layer in _layers(function) if isinstance(layer, partial) for name in layer.keywords}
        parameters = _signature(function).parameters
        namespace = _namespace(function)
        for parameter in parameters.values():
            if parameter.name not in bound:
                self._add(parameter, namespace)
        self.arguments = {name: argument for name, argument in self.arguments.items() if name not in bound}
        self.hidden = bound | ({self.context} if self.context else set())
        self._positional = [name for name, each in parameters.items() if each.kind is each.POSITIONAL_ONLY]

    def by_keyword(self) -> Callable[..., Any]:
        """The function, in a form that takes every argument by name, and is async if it is."""
        function, positional = self._function, self._positional
        if not (inspect.isroutine(function) or isinstance(function, partial)):
            function = function.__call__  # type: ignore[operator]
        # A generator is left as it is, so that it is recognised and refused.
        if not positional or inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            return function

        def call(**arguments: Any) -> Any:
            leading = [arguments.pop(name) for name in positional]
            return function(*leading, **arguments)

        async def call_async(**arguments: Any) -> Any:
            return await call(**arguments)

        return call_async if inspect.iscoroutinefunction(function) else call

    def _add(self, parameter: Parameter, namespace: dict[str, Any]) -> None:
        hint = _hint_of(parameter, namespace)
        if parameter.kind is parameter.VAR_KEYWORD and (keys := _unpacked(hint)):
            self.arguments |= {name: (hint, Parameter.empty) for name, hint in _keys(keys, namespace)}
        elif parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
            raise ValueError(f"a model cannot fill `{parameter}`. Name each argument")
        elif _is_context(hint):
            self.context = parameter.name
        else:
            self.arguments[parameter.name] = (hint, parameter.default)


def return_type(function: Callable[..., Any]) -> Any:
    """`Any`, if it is not given or cannot be resolved."""
    try:
        holder = SimpleNamespace(__annotations__={"return": _signature(function).return_annotation})
        return get_type_hints(holder, _namespace(function), include_extras=True)["return"]
    except (NameError, AttributeError, TypeError, SyntaxError):
        return Any


def name_of(function: object) -> str:
    """An object is named after its class, so that `LookUpOrder` gives `look_up_order`."""
    layers = list(_layers(function))
    snake_case = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", type(layers[-1]).__name__).lower()
    return next((layer.__name__ for layer in layers if hasattr(layer, "__name__")), snake_case)


def docstrings_of(function: Callable[..., Any]) -> list[str]:
    for layer in _layers(function):
        if layer.__doc__ == partial.__doc__:
            continue  # It explains `partial`, and `wraps` may have copied it.
        if inspect.isroutine(layer) or "__doc__" in getattr(layer, "__dict__", ()):
            return [inspect.getdoc(layer) or ""]
    return [class_docstring(type(layer)), type(layer).__call__.__doc__ or ""]


def class_docstring(cls: type) -> str:
    """Dataclasses and named tuples make one up, such as `Point(x, y)`, when the author gave none."""
    written = inspect.cleandoc(cls.__doc__ or "")
    return "" if written.startswith(f"{cls.__name__}(") and "\n" not in written else written


def _layers(function: Any) -> Iterator[Any]:
    """From the outermost decorator or `partial` to what the author wrote."""
    while function is not None:
        yield function
        function = function.func if isinstance(function, partial) else getattr(function, "__wrapped__", None)


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    if isinstance(function, partial):
        # After `update_wrapper`, `inspect` would look past the bound arguments. A new one has no wrapper.
        function = partial(function.func, *function.args, **function.keywords)
    if sys.version_info >= (3, 14):
        return inspect.signature(function, annotation_format=Format.FORWARDREF)
    return inspect.signature(function)


def _namespace(function: Callable[..., Any]) -> dict[str, Any]:
    """The names that an annotation could see if it were not text."""
    *_, written = _layers(function)
    if not inspect.isroutine(written):
        written = inspect.unwrap(written.__call__)
    module, path = getattr(written, "__globals__", {}), getattr(written, "__qualname__", "")
    local: dict[str, Any] = {}
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        # A function that declares tools is still running, and may have classes of its own.
        if frame.f_globals is module and path.startswith(f"{frame.f_code.co_qualname}.<locals>."):
            local = {**frame.f_locals, **local}
    owners = [type(getattr(layer, "__self__", layer)) for layer in _layers(function)]
    members = {
        name: value for owner in owners for name, value in inspect.getmembers_static(owner, inspect.isclass)
    }
    variables = {each.__name__: each for each in getattr(written, "__type_params__", ())}
    return module | local | members | variables


def _hint_of(parameter: Parameter, namespace: dict[str, Any]) -> Any:
    """One at a time, since the context and the return type may be imported only for type checkers."""
    name, annotation = parameter.name, parameter.annotation
    if annotation is parameter.empty:
        return ToolContext if name == "ctx" else Any
    try:
        holder = SimpleNamespace(__annotations__={name: annotation})
        return get_type_hints(holder, namespace, include_extras=True)[name]
    except (NameError, AttributeError, TypeError, SyntaxError) as error:
        if name == "ctx" or re.search(r"\bToolContext\b", str(annotation)):
            return ToolContext
        raise _unresolved(name, error) from None


def _unresolved(name: str, error: Exception) -> ValueError:
    return ValueError(
        f"the type of `{name}` cannot be resolved ({error}). A model fills this argument, so define or "
        "import its type before the tool, and not under `TYPE_CHECKING`"
    )


def _is_context(hint: Any) -> bool:
    return hint is ToolContext or any(_is_context(part) for part in get_args(hint))


def _unpacked(hint: Any) -> Any:
    """The `TypedDict` of `**options: Unpack[Options]`."""
    # Before Python 3.12, `typing` and `typing_extensions` each have an `Unpack` of their own.
    is_unpack = str(get_origin(hint)).endswith("Unpack")
    return get_args(hint)[0] if is_unpack and is_typeddict(get_args(hint)[0]) else None


def _keys(keys: Any, namespace: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    try:
        hints = get_type_hints(keys, localns=namespace, include_extras=True)
    except NameError as error:
        raise _unresolved(keys.__name__, error) from None
    for name, hint in hints.items():
        bare = hint.__origin__ if hasattr(hint, "__metadata__") else hint
        # `__required_keys__` overlooks a qualifier that is written as text.
        qualified = getattr(bare, "__origin__", None) in (Required, NotRequired)
        settled = qualified or name in keys.__required_keys__
        yield name, hint if settled else NotRequired[hint]

"""An MCP server's form as plain questions, one for each field, and their answers as the filled form."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from sureloop.protocol.text import shorten

TRIES = 3
_MOST_FIELDS = 30
# An inquiry has room for 50, of which two may be a default and "Skip".
_MOST_CHOICES = 48

# In English and in Chinese, as the loop's own questions are.
_WORDS = {
    "asks": ("{} asks: {}", "{} 想问：{}"),
    "unfit": ("That answer does not fit. {}", "这个回答不符合要求。{}"),
    "link": ("Open this address, and then answer Yes: {}", "请打开这个地址，然后回答“是”：{}"),
    "yes": ("Yes", "是"),
    "no": ("No", "否"),
    "skip": ("Skip", "跳过"),
    "choice": ("Give one of the choices.", "请从选项中选一个。"),
    "array": ("Give any of the choices, with commas between them{}.", "可以多选，用逗号隔开{}。"),
    "integer": ("Give a whole number{}.", "请给出一个整数{}。"),
    "number": ("Give a number{}.", "请给出一个数字{}。"),
    "string": ("Give a text{}.", "请给出一段文字{}。"),
    "email": ("Give an email address{}.", "请给出一个邮箱地址{}。"),
    "uri": ("Give an address such as https://example.com{}.", "请给出一个地址，如 https://example.com{}。"),
    "date": ("Give a date such as 2030-01-31{}.", "请给出一个日期，如 2030-01-31{}。"),
    "date-time": ("Give a time such as 2030-01-31T09:00Z{}.", "请给出一个时间，如 2030-01-31T09:00Z{}。"),
    "least": ("at least {:.15g}", "至少 {:.15g}"),
    "most": ("at most {:.15g}", "至多 {:.15g}"),
    "length": ("characters: {}", "字数：{}"),
}
_TRUTH = {
    "yes": True,
    "y": True,
    "true": True,
    "是": True,
    "no": False,
    "n": False,
    "false": False,
    "否": False,
}
_SHAPES = {"email": r"[^@\s]+@[^@\s]+", "uri": r"[A-Za-z][\w+.-]*:\S+"}


@dataclass(frozen=True)
class Prompt:
    text: str
    choices: tuple[str, ...]


class _Schema(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True, allow_inf_nan=False)


class _Option(_Schema):
    const: str | int | float
    title: str | None = None


class _Options(_Schema):
    enum: list[str | int | float] = []
    enum_names: list[str] = []
    one_of: list[_Option] = []
    any_of: list[_Option] = []

    def by_label(self) -> dict[str, Any]:
        names = self.enum_names if len(self.enum_names) == len(self.enum) else self.enum
        pairs = [*zip(names, self.enum, strict=True)]
        pairs += [(option.title or option.const, option.const) for option in (*self.one_of, *self.any_of)]
        labelled = {shorten(str(label), 200): value for label, value in pairs}
        return labelled if len(labelled) == len(pairs) else {str(value): value for _, value in pairs}


class _Field(_Options):
    type: Literal["string", "number", "integer", "boolean", "array"] = "string"
    title: str | None = None
    description: str | None = None
    default: str | bool | int | float | list[str] | None = None
    format: str | None = None
    items: _Options = _Options()
    minimum: float | None = None
    maximum: float | None = None
    min_length: int | None = None
    max_length: int | None = None
    min_items: int | None = None
    max_items: int | None = None

    @property
    def options(self) -> dict[str, Any]:
        return (self.items if self.type == "array" else self).by_label()

    @property
    def bounds(self) -> tuple[float | None, float | None]:
        sizes = {"string": (self.min_length, self.max_length), "array": (self.min_items, self.max_items)}
        return sizes.get(self.type, (self.minimum, self.maximum))

    def choices(self, locale: str) -> list[str]:
        if self.type == "boolean":
            return [_say("yes", locale), _say("no", locale)]
        return [*self.options][:_MOST_CHOICES] or ([] if self.default in (None, "") else [str(self.default)])

    def expects(self, locale: str) -> str:
        if self.type == "boolean" or (self.options and self.type != "array"):
            return _say("choice", locale)
        ends = zip(("least", "most"), self.bounds, strict=True)
        limits = ", ".join(_say(end, locale, bound) for end, bound in ends if bound is not None)
        limits = limits and f" ({_say('length', locale, limits) if self.type == 'string' else limits})"
        return _say(
            self.format if self.format in (*_SHAPES, "date", "date-time") else self.type, locale, limits
        )

    def read(self, text: str) -> Any:
        """Raises `ValueError` if the answer does not fit."""
        value: Any
        if not text:
            raise ValueError(text)
        if self.type == "boolean":
            return _pick(text.rstrip(".!。"), _TRUTH)
        if self.type == "array":
            parts = (
                [text] if text in self.options else filter(None, map(str.strip, re.split("[,，、]", text)))
            )
            value = list(dict.fromkeys(str(_pick(part, self.options)) for part in parts))
        elif self.options:
            return _pick(text, self.options)
        elif self.type == "string":
            value = _in_format(text, self.format)
        else:
            value = int(text) if self.type == "integer" else float(text)
        size, (least, most) = len(value) if isinstance(value, str | list) else value, self.bounds
        if not (abs(size) < math.inf and (least is None or size >= least) and (most is None or size <= most)):
            raise ValueError(text)
        return value


class _Fields(_Schema):
    properties: dict[str, _Field] = Field(default={}, max_length=_MOST_FIELDS)
    required: list[str] = []


class Form(_Schema):
    """The parameters of `elicitation/create`. Validation refuses what could not be asked in words."""

    message: str
    requested_schema: _Fields = _Fields()
    url: str | None = Field(default=None, pattern=r"^https?://\S+$", max_length=2000)

    @model_validator(mode="after")
    def _lists_have_choices(self) -> Self:
        if any(it.type == "array" and not it.options for it in self.requested_schema.properties.values()):
            raise ValueError("a list has no choices")
        return self

    def fill(self, answers: Iterator[str | None], asker: str, locale: str) -> Prompt | dict[str, Any]:
        """Takes the answers that it needs. Gives the next question if they run out, or else the response."""
        # A form without fields only asks for consent.
        fields = self.requested_schema.properties or {"": _Field(type="boolean")}
        content: dict[str, Any] = {}
        for number, (name, field) in enumerate(fields.items(), 1):
            optional = bool(name) and name not in self.requested_schema.required
            for tries in range(TRIES):
                try:
                    text = next(answers)
                except StopIteration:
                    count = f" ({number}/{len(fields)})" if len(fields) > 1 else ""
                    lines = self._lines(asker, name, field, count, locale, again=tries > 0)
                    return Prompt(
                        "\n".join(lines), (*field.choices(locale), *[_say("skip", locale)] * optional)
                    )
                if text is None:
                    return {"action": "decline"}
                text = text.strip()
                if optional and text.capitalize() in _WORDS["skip"] and text not in field.options:
                    content |= {} if field.default is None else {name: field.default}
                    break
                with suppress(ValueError):
                    content[name] = field.read(text)
                    break
            else:
                return {"action": "cancel"}
        if content.pop("", True) is False:
            return {"action": "decline"}
        return {"action": "accept"} if self.url else {"action": "accept", "content": content}

    def _lines(
        self, asker: str, name: str, field: _Field, count: str, locale: str, *, again: bool
    ) -> Iterator[str]:
        expects = field.expects(locale)
        if again:
            yield _say("unfit", locale, expects)
        yield _say("asks", locale, asker, shorten(self.message, 2000))
        if self.url:
            yield _say("link", locale, self.url)
        if name:
            about = f": {shorten(field.description, 1000)}" if field.description else ""
            yield f"{shorten(field.title or name, 200)}{count}{about}"
        if not again and expects not in (_say("choice", locale), _say("string", locale, "")):
            yield expects


def _pick(text: str, options: Mapping[str, Any]) -> Any:
    """By its label or its value, and in another case only if none matches as it is."""
    known = {str(value): value for value in options.values()} | dict(options)
    known = {label.casefold(): value for label, value in known.items()} | known
    if (key := text if text in known else text.casefold()) not in known:
        raise ValueError(text)
    return known[key]


def _in_format(text: str, format_: str | None) -> str:
    if format_ == "date":
        return date.fromisoformat(text).isoformat()
    if format_ == "date-time":
        if (moment := datetime.fromisoformat(text)).tzinfo is None:
            raise ValueError(text)
        return moment.isoformat()
    if format_ in _SHAPES and not re.fullmatch(_SHAPES[format_], text):
        raise ValueError(text)
    return text


def _say(key: str, locale: str, *parts: object) -> str:
    return _WORDS[key][locale.split("-")[0] == "zh"].format(*parts)

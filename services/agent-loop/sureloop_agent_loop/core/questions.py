"""The words of a question about a call, for the person who must decide, in English and Chinese."""

import re
import unicodedata
from typing import Any

from sureloop.protocol.text import shorten
from sureloop.protocol.values import Question, ToolSpec, Why
from sureloop_agent_loop.core.guards.defaults import as_tool_gets
from sureloop_agent_loop.core.notices import in_language
from sureloop_platform.thread.state import OpenCall

_LONGEST_TEXT = 1000

_MAY_I = ("Allow this: {action}?", "是否允许此操作：{action}？")
_MORE = ("… and {count} more characters", "……另有 {count} 个字符")
_NONE = ("(none)", "（无）")
_YES_NO = {True: ("yes", "是"), False: ("no", "否")}
_CHANGED = ("Something has changed since you approved this.", "你确认之后，情况发生了变化。")
_REFUSED = ("Your change was refused, so nothing was done: {cause}", "你的修改被拒绝，因此没有执行：{cause}")
_WHY: dict[Why, tuple[str, str]] = {
    "untrusted": (
        "I ask because I have read outside content, such as a page or a file, which may have steered me.",
        "我读过网页或文件等外部内容，判断可能受到影响，所以先向你确认。",
    ),
    "outcome_unknown": (
        "An earlier try may already have taken effect, so this could happen twice.",
        "之前的一次尝试可能已经生效，再执行可能会重复。",
    ),
    "repeat": (
        "This is exactly the same as an earlier action for this request, so it would happen again.",
        "这与本次请求中之前的一次操作完全相同，将会再执行一次。",
    ),
    "client_left": (
        "I ask because you had stopped the answer, or your connection was lost, before I came to this.",
        "在我进行到这一步之前，你停止了回答或连接已断开，所以先向你确认。",
    ),
    "address": (
        "I made up the address {address} after reading outside content. Its owner will see all of it.",
        "地址 {address} 是我在读过外部内容后拼出来的，它的所有者会看到其中的全部信息。",
    ),
}
_WHY_FOR_APPROVER = _WHY | {
    "untrusted": (
        "The assistant had read outside content, such as a page or a file, which may have steered it.",
        "助手此前读过网页或文件等外部内容，判断可能受到影响。",
    ),
    "client_left": (
        "The user had stopped the answer, or lost their connection, before this was asked for.",
        "提出此请求之前，用户已停止回答或连接已断开。",
    ),
}


def text_of(question: Question, call: OpenCall, spec: ToolSpec | None, locale: str) -> str:
    if question.inquiry:
        return question.message or ""
    was_approved = call.shown and not call.shown.review and bool(call.shown.by) == bool(question.approver)
    reasons = _WHY_FOR_APPROVER if question.approver else _WHY
    lines = [
        question.refusal and in_language(locale, _REFUSED).format(cause=_one_line(question.refusal)),
        was_approved and in_language(locale, _CHANGED),
        question.message or _what_will_be_done(call, spec, locale),
        in_language(locale, reasons.get(question.why, ("", ""))).format(
            address=_one_line(call.address or "")
        ),
    ]
    return "\n".join(line for line in lines if line)


def _what_will_be_done(call: OpenCall, spec: ToolSpec | None, locale: str) -> str:
    arguments = as_tool_gets(call.arguments, spec)
    details = [
        f"{_in_words(name).capitalize()}: {_value(value, locale)}" for name, value in arguments.items()
    ]
    return "\n".join([in_language(locale, _MAY_I).format(action=_in_words(call.name)), *details])


def _value(value: Any, locale: str) -> str:
    """A long text is shortened, but no item is left out: the last may be the one that matters."""
    match value:
        case bool():
            return in_language(locale, _YES_NO[value])
        case _ if not value:
            return in_language(locale, _NONE)
        case list():
            return ", ".join(_value(item, locale) for item in value)
        case dict():
            fields = (f"{_in_words(name)}: {_value(item, locale)}" for name, item in value.items())
            return f"({'; '.join(fields)})"
        case _:
            text = _one_line(value)
            more = in_language(locale, _MORE).format(count=len(text) - _LONGEST_TEXT)
            return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + more


def _in_words(name: str) -> str:
    return shorten(_one_line(re.sub(r"[_-]|(?<=[a-z])(?=[A-Z])", " ", name)).lower(), 64)


def _one_line(text: str) -> str:
    """A line break or a character that reorders text could make the question show what is not there."""
    return " ".join("".join(" " if unicodedata.category(c) in ("Cc", "Cf") else c for c in text).split())

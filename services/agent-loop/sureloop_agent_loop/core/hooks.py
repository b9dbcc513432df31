"""The reads that an agent's file asks for: `context` as a turn begins, and `checks` on what is said.

Checks fail closed. A text goes on only once each has passed it, one after the other.
"""

from sureloop.protocol.free_text import data_in
from sureloop.protocol.text import dump_json, wire_size
from sureloop.protocol.values import Answer, Outcome
from sureloop_agent_loop.core import endings, notices
from sureloop_agent_loop.core.draft import Draft
from sureloop_agent_loop.core.guards import circuit, output, taint
from sureloop_platform.agents.tool_matching import hook_tool
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.state import OpenCall, Sent, Unchecked

# What an event has room for.
_MOST_CHECKED_BYTES = 400 * 1024
_ASKS = Outcome.failure(
    "not_allowed", "The tool would wait for a person or a callback, which it cannot here."
)
_TOO_LONG = Outcome.failure("invalid_arguments", "The text is too long to check.")


def send_next(draft: Draft) -> bool:
    """False if nothing is to be sent now."""
    turn, agent = draft.turn, draft.agent
    if turn.stop:
        return False
    if agent.context and turn.context_calls is None and draft.state.needs_model:
        for name in agent.context:
            _send(draft, name, None)
        return True
    if turn.check or not turn.unchecked or turn.speech.clips:
        return False
    text = turn.unchecked[0]
    if not (checks := _checks_of(draft, text)):
        return False
    _send(draft, checks[min(text.passed, len(checks) - 1)], text)
    return True


def take_answer(draft: Draft, call: OpenCall, reply: Answer) -> None:
    outcome = reply if isinstance(reply, Outcome) and not reply.deferred else _ASKS
    if call == draft.turn.check:
        _take_verdict(draft, call, outcome)
        return
    assert isinstance(call.phase, Sent)
    taints = taint.by_result(outcome, always=call.phase.untrusted)
    draft.add(e.ContextRead(call_id=call.id, tool=call.name, outcome=outcome, taints=taints))


def _checks_of(draft: Draft, text: Unchecked) -> tuple[str, ...]:
    return draft.agent.checks.input if text.held == "input" else draft.agent.checks.output


def _send(draft: Draft, name: str, text: Unchecked | None) -> None:
    """Even a call that cannot be made is logged as sent, so that the timeline shows it."""
    world, tool = draft.world, hook_tool(name, draft.world.toolsets)
    toolset, _, bare_name = name.rpartition(".")
    untrusted, seconds, refusal = False, 0.0, None
    if isinstance(tool, str):
        refusal = Outcome.failure("unknown_tool", tool)
    else:
        toolset, untrusted, seconds = tool.toolset, tool.spec.untrusted, tool.spec.timeout
        if lacking := draft.turn.caller.lacks(tool.spec.scopes):
            refusal = Outcome.failure("not_allowed", f"The user lacks the permission {', '.join(lacking)}.")
        elif why := circuit.why_unavailable(world, tool):
            refusal = Outcome.failure("unavailable", why)
        elif text and wire_size(dump_json(text.text)) > _MOST_CHECKED_BYTES:
            refusal = _TOO_LONG
    sent = e.HookSent(
        call_id=draft.new_id("call"),
        purpose="check" if text else "context",
        toolset=toolset,
        tool=bare_name,
        untrusted=untrusted,
        deadline=world.now + seconds + world.call_allowance,
    )
    draft.add(sent)
    if refusal:
        take_answer(draft, next(call for call in draft.turn.hooks if call.id == sent.call_id), refusal)


def _take_verdict(draft: Draft, call: OpenCall, outcome: Outcome) -> None:
    text = draft.turn.unchecked[0]
    words = _words_after(text.text, outcome, draft.world.whole_result)
    schema = draft.agent.output if text.held == "answer" else None
    if words is not None and schema is not None and output.misfit(schema, words):
        words = None
    is_refusal = outcome.error == "tool_failed" and not outcome.fault
    checked = e.TextChecked(
        call_id=call.id,
        about=text.message_id,
        about_seq=text.seq,
        held=text.held,
        verdict=("refused" if is_refusal else "broke")
        if words is None
        else ("passed" if words == text.text else "replaced"),
        text=words or "",
        released=words is not None and text.passed + 1 >= len(_checks_of(draft, text)),
    )
    draft.add(checked, turn=text.turn)
    if checked.verdict == "refused" and text.turn != draft.turn.number:
        pass  # Its own turn was stopped first. It is left out, and the message since is not to blame.
    elif words is None:
        endings.stop(draft, "content_refused", _refusal(draft, checked, outcome), refused=True)
    elif checked.released and text.held == "answer":
        endings.complete(draft, checked.text)
    elif checked.released and text.held == "giving_up":
        endings.stop(draft, "task_failed")


def _words_after(text: str, outcome: Outcome, whole: str | None) -> str | None:
    """None if the check has not passed the text."""
    returned = whole if outcome.rest else outcome.content
    # `False` was surely meant to refuse, and is not to be shown as the text.
    if outcome.error or (returned in ("true", "false") and returned != text):
        return None
    return text if returned == "null" else returned


def _refusal(draft: Draft, checked: e.TextChecked, outcome: Outcome) -> str:
    """A check's own words are given only for the user's text, since they may quote what they refuse."""
    locale = draft.turn.caller.locale
    if checked.verdict == "broke":
        return notices.in_language(locale, notices.UNCHECKED)
    if checked.held == "input":
        match data_in(outcome.content):
            case {"error": {"message": str(message)}} if message:
                return message
    return notices.in_language(locale, notices.REFUSED_BY_CHECK)

"""When a person must be asked about a call, and how their question is recorded."""

from sureloop.protocol.record import replace
from sureloop.protocol.values import Question, ToolSpec, Why
from sureloop_agent_loop.core import questions
from sureloop_agent_loop.core.draft import Draft
from sureloop_agent_loop.core.guards.addresses import Sources
from sureloop_agent_loop.core.guards.image_links import with_images_as_links
from sureloop_agent_loop.core.guards.writes import effect_key
from sureloop_agent_loop.core.toolbox import spec_of
from sureloop_platform.thread.entries import ApprovalAsked
from sureloop_platform.thread.state import Asked, OpenCall, WithFrontend, Written


def reason_to_ask(draft: Draft, spec: ToolSpec, call: OpenCall) -> Why | None:
    if call.approved:
        return None
    if why := _concern(draft, spec, call):
        return why
    if spec.runner_asks:
        return None  # The runner evaluates its function, and then applies the policy itself.
    if spec.approval == "if_untrusted" and was_tainted(draft, call):
        return "untrusted"
    return "policy" if spec.approval == "always" else None


def was_tainted(draft: Draft, call: OpenCall) -> bool:
    """As of when the model wrote the call. What arrived since cannot have steered it."""
    return (
        draft.state.tainted if isinstance(call.phase, Written | Asked | WithFrontend) else call.phase.tainted
    )


def ask(draft: Draft, call: OpenCall, question: Question) -> None:
    """`question` is the tool's own, or one with no words, which then shows the call."""
    spec = spec_of(draft, call)
    if question.refusal and (shown := call.shown) and shown.unedited_arguments:
        # The edit is undone, and the same question stands.
        unedited = replace(call, arguments=shown.unedited_arguments, shown=None)
        same = replace(shown.question, refusal=question.refusal)
        _record(draft, unedited, spec, same, restored=shown.unedited_arguments)
    else:
        why = (spec and _concern(draft, spec, call)) or question.why
        _record(draft, call, spec, replace(question, why=why))


def _record(
    draft: Draft, call: OpenCall, spec: ToolSpec | None, question: Question, restored: str | None = None
) -> None:
    text = questions.text_of(question, call, spec, draft.turn.caller.locale)
    if draft.state.tainted:
        # A frontend may render the text, which quotes what the model wrote.
        text = with_images_as_links(text, Sources())
    question = replace(question, text=text)
    expires_at = draft.world.now + draft.agent.limits.approval_seconds
    draft.add(ApprovalAsked(call_id=call.id, question=question, expires_at=expires_at, restored=restored))


def _concern(draft: Draft, spec: ToolSpec, call: OpenCall) -> Why | None:
    """What the loop asks about, whatever the tool's own policy is."""
    turn = draft.turn
    if spec.effect != "read" and not spec.repeatable:
        if spec.name in turn.doubted_tools:
            return "outcome_unknown"
        key = effect_key(call, spec)
        ahead = (other for other in turn.calls if other.name == call.name and other.position < call.position)
        if key in turn.effect_keys or any(effect_key(other, spec) == key for other in ahead):
            return "repeat"
    if call.address:
        return "address"
    return "client_left" if turn.client_left and spec.effect != "read" else None

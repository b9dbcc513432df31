"""When a person must be asked about a call, and what their question is."""

from sureloop.protocol.record import replace
from sureloop.protocol.values import Question, ToolSpec, Why
from sureloop_agent_loop.core import questions
from sureloop_agent_loop.core.draft import Draft
from sureloop_agent_loop.core.guards.addresses import Sources
from sureloop_agent_loop.core.guards.image_links import with_images_as_links
from sureloop_agent_loop.core.guards.writes import effect_key
from sureloop_platform.thread.entries import ApprovalAsked
from sureloop_platform.thread.state import OpenCall, Pending, Queued, Sent, Turn


def reason_to_ask(draft: Draft, spec: ToolSpec, call: OpenCall) -> Why | None:
    if call.approved or call.is_half_done:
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
    return call.phase.tainted if isinstance(call.phase, Queued | Sent) else draft.state.tainted


def asked(
    draft: Draft, asker: Turn | Pending, call: OpenCall, spec: ToolSpec | None, question: Question
) -> ApprovalAsked:
    """`question` is the tool's own, or one with no words, which then shows the call."""
    restored = None
    if question.refusal and (shown := call.shown) and shown.unedited_arguments:
        # The edit is undone, and the same question stands.
        restored = shown.unedited_arguments
        call = replace(call, arguments=restored, shown=None)
        question = replace(shown.question, refusal=question.refusal)
    elif isinstance(asker, Turn) and not question.inquiry:
        question = replace(question, why=(spec and _concern(draft, spec, call)) or question.why)
    if question.approver and question.why == "policy" and was_tainted(draft, call):
        # The user is not asked, so the approver must know that the model may have been steered.
        question = replace(question, why="untrusted")
    text = questions.text_of(question, call, spec, asker.caller.locale)
    if draft.state.tainted or (question.inquiry and spec):
        # A frontend may render the text, which quotes what the model or a tool's server wrote.
        text = with_images_as_links(text, Sources())
    expires_at = draft.world.now + draft.world.agents[asker.agent_version].limits.approval_seconds
    return ApprovalAsked(
        call_id=call.id, question=replace(question, text=text), expires_at=expires_at, restored=restored
    )


def _concern(draft: Draft, spec: ToolSpec, call: OpenCall) -> Why | None:
    """What the loop asks about, whatever the tool's own policy is."""
    turn = draft.turn
    if spec.effect != "read" and not spec.repeatable:
        if spec.name in turn.doubted_tools:
            return "outcome_unknown"
        key = effect_key(call, spec)
        ahead = (other for other in turn.calls if other.name == call.name and other.position < call.position)
        is_done = key in (*turn.effect_keys, *draft.state.pending_keys, *draft.world.others_effects)
        if is_done or any(effect_key(other, spec) == key for other in ahead):
            return "repeat"
    if call.address:
        return "address"
    return "client_left" if turn.client_left and spec.effect != "read" else None

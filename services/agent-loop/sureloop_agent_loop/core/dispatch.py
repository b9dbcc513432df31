"""Where a call goes once the firewall has passed it: to a person, a runner, the frontend, or the queue.

Calls with effects run one at a time, in the order in which the model wrote them. Reads never wait.
A sub-agent takes its place among them, but does not wait for another. A handover waits for every other call.
"""

import json
from typing import Literal

from sureloop.protocol.record import replace
from sureloop.protocol.values import Answer, Cleared, Inquiry, Outcome, Question
from sureloop_agent_loop.core import approvals, calls, children, handoffs, pending, staff
from sureloop_agent_loop.core.builtins.load_skill import LOAD_SKILL, load_skill
from sureloop_agent_loop.core.builtins.search_tools import SEARCH_TOOLS
from sureloop_agent_loop.core.draft import Draft
from sureloop_agent_loop.core.guards.arguments import check_by, schema_problem
from sureloop_agent_loop.core.prompt.offer import Offer
from sureloop_agent_loop.core.toolbox import Toolbox, hands_over, is_subagent, tool_of
from sureloop_platform.agents.own_tools import ASK_USER, HAND_TO_STAFF, PLATFORM
from sureloop_platform.agents.tool_matching import ServerTool
from sureloop_platform.thread.entries import CallQueued, CallSent, FrontendAsked
from sureloop_platform.thread.state import Asked, OpenCall, Queued, Sent

# `check` has the runner judge the arguments and evaluate the approval function, but not run the call.
Move = Question | Literal["run", "check", "wait"]


def next_move(draft: Draft, toolbox: Toolbox, call: OpenCall) -> Move:
    spec = toolbox.server[call.name].spec
    why = approvals.reason_to_ask(draft, spec, call)
    checked = isinstance(call.phase, Queued) and call.phase.checked
    can_check = spec.runner_checks and not (checked or call.approved)
    # Nobody should be asked about a call that its tool would refuse.
    if why and can_check and (spec.runner_asks or schema_problem(call.arguments, check_by(spec.parameters))):
        return "check"
    if why:
        return Question(why=why)
    ahead = _calls_ahead(draft, toolbox, call)
    # A person who is being asked about an earlier call should get all of this reply's questions at once.
    if can_check and spec.runner_asks and any(isinstance(other.phase, Asked) for other in ahead):
        return "check"
    return "wait" if ahead else "run"


def to_server_tool(draft: Draft, tool: ServerTool, call: OpenCall, move: Move) -> None:
    if isinstance(move, Question):
        ask(draft, call, move)
    elif move == "wait":
        draft.add(CallQueued(call_id=call.id, tainted=approvals.was_tainted(draft, call)))
    elif is_subagent(draft.agent, tool):
        children.start(draft, call)
    elif tool.spec is HAND_TO_STAFF:
        staff.hand_over(draft, call)
    elif hands_over(draft.agent, tool):
        handoffs.transfer(draft, call)
    else:
        _send(draft, tool, call, check_only=move == "check")


def take_answer(draft: Draft, call: OpenCall, reply: Answer) -> None:
    """From the call's runner. It counts only if we sent the call."""
    if not isinstance(call.phase, Sent):
        pass
    elif isinstance(reply, Outcome) and call.early and reply.error == "outcome_unknown":
        calls.close(draft, call, call.early)
    elif isinstance(reply, Outcome):
        calls.close(draft, call, reply, guard="arguments" if reply.error == "invalid_arguments" else None)
    elif calls.is_echo(reply, call, call.phase):
        pass
    elif draft.turn.stop:
        calls.close(draft, call, calls.CANCELLED)
    elif isinstance(reply, Cleared):
        draft.add(CallQueued(call_id=call.id, tainted=call.phase.tainted, checked=True))
    else:
        ask(draft, call, reply)


def ask(draft: Draft, call: OpenCall, question: Question) -> None:
    tool = tool_of(draft, call)
    # A refused edit goes back to the user who made it.
    is_for_user = question.refusal or question.inquiry
    approver = None if is_for_user else question.approver or (tool and tool.spec.approver)
    if not approver:
        draft.add(approvals.asked(draft, draft.turn, call, tool.spec if tool else None, question))
    elif tool:
        pending.ask(draft, call, tool, replace(question, approver=approver))
    else:
        calls.close(draft, call, pending.GONE, guard="known_tool")


def to_frontend(draft: Draft, call: OpenCall) -> None:
    expires_at = draft.world.now + draft.agent.limits.approval_seconds
    draft.add(FrontendAsked(call_id=call.id, expires_at=expires_at))


def to_built_in(draft: Draft, toolbox: Toolbox, call: OpenCall, budget: int) -> None:
    """Those that read need the log or storage, and `ask_user` a person. The others are answered at once."""
    arguments = json.loads(call.arguments)
    if call.name == ASK_USER.name:
        inquiry = Inquiry(choices=tuple(arguments.get("choices", ())))
        ask(draft, call, Question(message=arguments["question"], inquiry=inquiry))
        return
    _send(draft, ServerTool(PLATFORM, toolbox.built_in[call.name]), call)
    sent = draft.turn.call(call.id)
    assert sent is not None
    if call.name == LOAD_SKILL.name:
        calls.close(draft, sent, load_skill(toolbox.skills, **arguments))
    elif call.name == SEARCH_TOOLS.name:
        offer = Offer(toolbox, draft.agent.tool_search, draft.state.found_tools, budget)
        outcome, found = offer.search(arguments["query"])
        calls.close(draft, sent, outcome, found_tools=found)


def _send(draft: Draft, tool: ServerTool, call: OpenCall, *, check_only: bool = False) -> None:
    world, spec = draft.world, tool.spec
    lacking = max(0, spec.timeout - draft.turn.seconds_left_at(world.now))
    sent = CallSent(
        call_id=call.id,
        toolset=tool.toolset,
        effect=spec.effect,
        untrusted=spec.untrusted,
        tainted=approvals.was_tainted(draft, call),
        check_only=check_only,
        extra_seconds=lacking if call.approved else 0,
        deadline=world.now + spec.timeout + world.call_allowance,
        secret=draft.new_secret(),
    )
    draft.add(sent)


def _calls_ahead(draft: Draft, toolbox: Toolbox, call: OpenCall) -> list[OpenCall]:
    """Those that must end before this one may begin."""
    own = toolbox.server[call.name]
    if hands_over(draft.agent, own):
        return [other for other in draft.turn.calls if other.id != call.id]
    delegates = is_subagent(draft.agent, own)
    if own.spec.effect == "read" and not delegates:
        return []

    def holds_up(other: OpenCall) -> bool:
        if isinstance(other.phase, Sent):
            return other.phase.effect != "read"
        if (tool := toolbox.server.get(other.name)) is None:
            return isinstance(other.phase, Queued)
        return tool.spec.effect != "read" or (is_subagent(draft.agent, tool) and not delegates)

    return [other for other in draft.turn.calls if other.position < call.position and holds_up(other)]

"""What a model's reply means: calls to make, a brief for the next stage, or the answer."""

from dataclasses import replace

from sureloop_agent_loop.core import endings, retries, summaries
from sureloop_agent_loop.core.draft import Draft
from sureloop_agent_loop.core.guards import finish, firewall, output
from sureloop_agent_loop.core.guards.addresses import composed_address, without_composed
from sureloop_agent_loop.core.guards.stream_filter import is_brief, without_written_call
from sureloop_agent_loop.core.inputs import MAX_CALLS_PER_REPLY, ModelAnswered, ModelFailed
from sureloop_agent_loop.core.prompt.tokens import estimate_tokens
from sureloop_agent_loop.core.toolbox import Toolbox
from sureloop_platform.agents.spec import Finish
from sureloop_platform.thread.entries import AnswerWithheld, ModelReplied, StageBegan
from sureloop_platform.thread.values import Held, Showing, ToolCall


def streaming(draft: Draft) -> Showing:
    """Decided before the model speaks, since text that has streamed has been seen."""
    return "hidden" if draft.agent.checks.output or draft.agent.output is not None else _showing(draft)


def _showing(draft: Draft) -> Showing:
    if _missing(draft):
        return "hidden"
    if _is_last_stage(draft):
        return "shown"
    return "unless_brief" if draft.stage.may_answer else "hidden"


def take_reply(draft: Draft, answer: ModelAnswered) -> None:
    toolbox = Toolbox(draft.agent, draft.state, draft.world.toolsets, answer.frontend_tools)
    text = without_written_call(answer.text, toolbox.allowed | toolbox.built_in)
    if not answer.calls and (text != answer.text or not text.strip()):
        failure = ModelFailed(answer.attempt_id, "empty" if text == answer.text else "call_as_text")
        retries.take_failure(draft, failure, usage=answer.usage, tokens=_tokens(answer))
    elif answer.calls:
        _take_calls(draft, answer, text if text.strip() else "", toolbox)
    elif draft.state.parent and answer.sources:
        _take_answer(draft, replace(answer, text=without_composed(answer.text, answer.sources)))
    else:
        _take_answer(draft, answer)


def _take_calls(draft: Draft, answer: ModelAnswered, text: str, toolbox: Toolbox) -> None:
    proposals = answer.calls[:MAX_CALLS_PER_REPLY]
    # Calls may be streamed side by side, so any that has no arguments may be unfinished too.
    parsed_calls = [
        firewall.parse(
            toolbox,
            proposal,
            draft.agent.guards,
            cut=answer.out_of_tokens and (proposal is answer.calls[-1] or not proposal.arguments),
        )
        for proposal in proposals
    ]
    stored = tuple(
        ToolCall(
            id=draft.new_id("call"),
            name=parsed.name,
            alias=proposal.name if proposal.name in toolbox.frontend.keys() - {parsed.name} else None,
            arguments=parsed.arguments,
            repair=parsed.repair,
            address=composed_address(parsed.arguments, answer.sources) if answer.sources else None,
            provider_fields=proposal.provider_fields,
        )
        for proposal, parsed in zip(proposals, parsed_calls, strict=True)
    )
    has_remark = _showing(draft) == "shown" and draft.agent.output is None
    _record(draft, answer, text, "remark" if has_remark else None, stored)
    firewall.check_new(draft, toolbox, parsed_calls, answer.prompt_budget)


def _take_answer(draft: Draft, answer: ModelAnswered) -> None:
    schema, visibility = draft.agent.output, _showing(draft)
    if finish.gives_up(draft.agent.plan[: draft.turn.stage + 1], answer.text):
        if _record(draft, answer, answer.text, "giving_up"):
            endings.stop(draft, "task_failed")
    elif missing := _missing(draft):
        _send_back(draft, answer, AnswerWithheld(missing=missing))
    elif visibility == "shown" or (visibility == "unless_brief" and not is_brief(answer.text)):
        text = answer.text if schema is None else output.plainly(answer.text)
        if schema is not None and (problem := output.misfit(schema, text)):
            _send_back(draft, answer, AnswerWithheld(missing=problem, guard="output"))
        elif _record(draft, answer, text, "answer"):
            endings.complete(draft, text)
    else:
        _record(draft, answer, answer.text, None)
        draft.add(StageBegan(stage=draft.turn.stage + 1))


def _send_back(draft: Draft, answer: ModelAnswered, withheld: AnswerWithheld) -> None:
    _record(draft, answer, answer.text, None)
    draft.add(withheld)
    if draft.turn.refusals > (draft.stage.finish or Finish()).refusals:
        endings.stop(draft, "incomplete")


def _record(
    draft: Draft, answer: ModelAnswered, text: str, for_user: Held | None, calls: tuple[ToolCall, ...] = ()
) -> bool:
    """Whether the user is shown it now. If it must be checked first, it is `hooks.py` that goes on."""
    has_checks = bool(draft.agent.checks.output)
    shown = bool(for_user) and not has_checks
    draft.add(
        ModelReplied(
            message_id=answer.attempt_id,
            text=text,
            reasoning=answer.reasoning,
            calls=calls,
            shown=shown,
            held=for_user if has_checks and text else None,
            citations=answer.citations if for_user else (),
            cut_short=answer.out_of_tokens and not calls,
            provider_fields=answer.provider_fields,
            usage=answer.usage,
            tokens=_tokens(answer),
            window=answer.window if answer.window != draft.state.window else None,
        )
    )
    summaries.begin_if_due(draft, answer.leaving_turn)
    return shown


def _tokens(answer: ModelAnswered) -> int:
    """A provider that reports no usage must not escape the budget."""
    written = answer.text + answer.reasoning + "".join(call.arguments for call in answer.calls)
    usage = answer.usage
    return (usage.input_tokens or answer.prompt_tokens) + (usage.output_tokens or estimate_tokens(written))


def _missing(draft: Draft) -> str | None:
    rule = draft.stage.finish
    return (
        finish.missing(rule, draft.state.evidence, draft.turn.since or draft.turn.began_seq) if rule else None
    )


def _is_last_stage(draft: Draft) -> bool:
    return draft.turn.stage == len(draft.agent.plan) - 1

"""No write happens without the approval that it needs, whatever the loop believes."""

import asyncio
import operator

import pytest

from sureloop import Ask, Card, ToolContext, ToolError
from sureloop.protocol.events import Approval
from tests.harness.ports import until
from tests.sdk.bench import gist, message

only_sqlite = pytest.mark.parametrize("url", ["sqlite"], indirect=True)


def approved(call, **changes):
    return call.model_copy(update={"approved": True, **changes})


@only_sqlite
@pytest.mark.parametrize(
    ("kind", "approval", "clean", "tainted"),
    [
        ("write", "always", "policy", "policy"),
        ("write", "never", None, None),
        ("write", None, None, "untrusted"),
        ("idempotent", None, None, "untrusted"),
        ("read", None, None, None),
        ("read", "always", "policy", "policy"),
        ("write", lambda ctx, args: None, None, "untrusted"),
    ],
)
async def test_the_runner_enforces_its_own_policy(bench, kind, approval, clean, tainted):
    bench.declare(kind, approval=approval)
    bench.gate.set()
    replica = await bench.start()
    for call, why in [(bench.call(), clean), (bench.call(tainted=True), tainted)]:
        assert getattr(await replica.answer(call), "why", None) == why
        assert (call.call_id in bench.starts) == (why is None)
        if why:
            assert gist(await replica.answer(approved(call))) == "try 1"


async def test_an_approval_function_shows_its_question_and_the_approved_arguments_run_once(bench):
    def over_a_euro(ctx, args):
        card = Card(type="refund.v2", data={"user": ctx.user_id})
        return Ask(f"Refund {args.cents}?", card=card) if args["cents"] > 100 else None

    @bench.toolset.tool(approval=over_a_euro)
    def refund(cents: int):
        bench.starts.append(cents)
        return cents

    replica, large = await bench.start(), bench.call("refund", {"cents": 500})
    assert gist(await replica.answer(bench.call("refund", {"cents": 5}))) == "5"
    question = await replica.answer(large)
    assert question.message == "Refund 500?"
    assert question.card == {"type": "refund.v2", "version": "v2", "data": {"user": "ann"}, "actions": []}

    assert gist(await replica.answer(approved(large, arguments='{"cents": 300}'))) == "300"
    assert gist(await replica.answer(large)) == "300"
    assert bench.starts == [5, 300]


async def test_once_a_person_is_asked_a_later_copy_that_decides_otherwise_does_not_run(bench):
    verdicts = [None, Ask("Sure?")]
    bench.declare("write", approval=lambda ctx, args: verdicts.pop())
    call = bench.call()
    for _ in range(2):
        assert (await (await bench.start()).answer(call)).message == "Sure?"
    assert bench.starts == []


async def test_once_a_call_has_run_a_later_copy_that_decides_otherwise_asks_nobody(bench):
    verdicts = [Ask("Sure?"), None]
    bench.declare("write", approval=lambda ctx, args: verdicts.pop())
    bench.gate.set()
    call = bench.call()
    for _ in range(2):
        assert gist(await (await bench.start()).answer(call)) == "try 1"


async def test_a_stale_copy_does_not_spoil_the_recovery_of_an_approved_call(bench):
    bench.declare("idempotent", approval="always")
    call = bench.call()
    await bench.crash_during(approved(call))
    bench.gate.set()
    stale = await bench.start(drain=60)
    await stale.send(call)
    await stale.catch_up()
    await stale.stop()
    assert stale.unread(call) == []
    assert gist(await (await bench.start()).answer(approved(call))) == "try 2"


@only_sqlite
async def test_an_approval_function_may_refuse_the_call(bench):
    async def refuse(ctx, args):
        raise ToolError("There is no such order.")

    bench.declare("write", approval=refuse)
    assert message(await (await bench.start()).answer(bench.call())) == "There is no such order."
    assert bench.starts == []


async def hang(ctx, args):
    await asyncio.Future()


def leave(ctx, args):
    raise SystemExit


@only_sqlite
@pytest.mark.parametrize(
    "function",
    [
        lambda ctx, args: args.misspelt,
        lambda ctx, args: False,
        lambda ctx, args: Ask("Sure?", card="not a card"),
        lambda: None,
        hang,
        leave,
    ],
)
async def test_if_an_approval_function_fails_a_person_is_asked(bench, function):
    bench.declare("write", approval=function, timeout=0.1 if function is hang else 60)
    assert gist(await (await bench.start()).answer(bench.call())) == "question"
    assert bench.starts == []


def agreed(call, question, arguments=None):
    edit = {"edited": True, "unedited_arguments": call.arguments} if arguments else {}
    approval = Approval(number=question.approvals + 1, question=question.identity, **edit)
    return approved(call, approval=approval, arguments=arguments or call.arguments)


@pytest.fixture
def fee(bench):
    """Stored data, on which the question of the tool `refund` depends."""
    fee = [1]

    def within_limit(ctx, args):
        if args.cents > 500:
            raise ToolError("That is over 500.")
        return Ask(f"Refund {args.cents}, less {fee[0]}?")

    @bench.toolset.tool(approval=within_limit)
    def refund(cents: int):
        bench.starts.append(cents - fee[0])

    return fee


async def test_the_function_judges_an_edit_and_a_refused_one_can_be_decided_again(bench, fee):
    replica, call = await bench.start(), bench.call("refund", {"cents": 300})
    shown = await replica.answer(call)
    for edit, cause in [('{"cents": 5000}', "That is over 500."), ('{"cents": "x"}', "cents: Input should")]:
        refused = await replica.answer(agreed(call, shown, edit))
        assert (refused.refusal[: len(cause)], refused.approvals) == (cause, shown.approvals + 1)
        shown = shown.model_copy(update={"approvals": refused.approvals})
    await replica.answer(agreed(call, shown, '{"cents": 200}'))
    assert bench.starts == [199]


async def test_an_edit_that_breaks_the_function_is_refused(bench):
    def pay(cents: int):
        bench.starts.append(cents)

    bench.toolset.add(pay, approval=lambda _, args: Ask({1: "Pay one cent?"}[args.cents]))
    replica, call = await bench.start(), bench.call("pay", {"cents": 1})
    refused = await replica.answer(agreed(call, await replica.answer(call), '{"cents": 5000}'))
    assert (refused.refusal, bench.starts) == ("The tool could not check this change.", [])


@pytest.mark.parametrize(("edit", "cents"), [(None, 300), ('{"cents": 200}', 200)])
async def test_what_runs_is_what_was_shown_or_it_asks_again(bench, fee, edit, cents):
    replica, call = await bench.start(), bench.call("refund", {"cents": 300})
    first = agreed(call, await replica.answer(call), edit)
    fee[0] = 50
    again = await replica.answer(first)
    assert again.message == f"Refund {cents}, less 50?"
    # The person may say no this time, so a stale copy of their first yes must not run.
    fee[0] = 1
    assert (await replica.answer(first), bench.starts) == (again, [])
    fee[0] = 50
    await replica.answer(agreed(first, again))
    assert bench.starts == [cents - 50]


async def test_a_change_just_before_the_tools_transaction_is_seen_too(bench):
    versions = iter([1, 1, 2, 2])

    async def ask(ctx, args):
        return Ask(f"Change version {next(versions)}?")

    bench.declare("transactional", approval=ask)
    replica, call = await bench.start(), bench.call()
    call = agreed(call, await replica.answer(call))
    await replica.send(call)
    await until(lambda: operator.length_hint(versions) == 1 and not replica.runner._running)
    await bench.lapse(call)
    assert ((await replica.answer(call)).message, bench.starts) == ("Change version 2?", [])


async def test_an_idempotent_call_that_has_begun_is_not_refused_for_its_own_effect(bench):
    def only_once(ctx, args):
        if bench.starts:
            raise ToolError("It is refunded already.")

    bench.declare("idempotent", approval=only_once)
    await bench.crash_during(call := bench.call())
    bench.gate.set()
    assert gist(await (await bench.start()).answer(call)) == "try 2"


@only_sqlite
@pytest.mark.parametrize(("approval", "reply"), [(None, "cleared"), (lambda *_: Ask("?"), "question")])
async def test_a_call_that_is_only_checked_does_not_run(bench, approval, reply):
    bench.declare("write", approval=approval)
    answer = await (await bench.start()).answer(bench.call(check_only=True))
    assert (answer.kind, bench.starts) == (reply, [])


def by(call, who, *scopes, question, **fields):
    approval = Approval(
        number=question.approvals + 1, question=question.identity, by=who, scopes=scopes, **fields
    )
    return approved(call, approval=approval)


@only_sqlite
@pytest.mark.parametrize(
    "options",
    [
        {"approver": "boss"},
        {"approval": lambda ctx, args: Ask("Sure?", approver="boss")},
        {"approval": lambda ctx, args: Ask("Sure?"), "approver": "boss"},
    ],
)
async def test_the_runner_checks_the_approver_itself(bench, options):
    @bench.toolset.tool(**options)
    def refund(ctx: ToolContext):
        return ctx.approved_by

    replica, call = await bench.start(), bench.call("refund")
    question = await replica.answer(call)
    for who, *scopes in [(None,), (None, "boss"), ("ann", "boss"), ("ann", "*"), ("bob", "clerk")]:
        question = await replica.answer(by(call, who, *scopes, question=question))
        assert question.approver == "boss"
    assert gist(await replica.answer(by(call, "bob", "boss", question=question))) == "bob"


@only_sqlite
@pytest.mark.parametrize(("approver", "who"), [(None, [None]), ("clerk", ["bob", "clerk"])])
async def test_nobody_gets_past_an_approver_by_breaking_the_function(bench, approver, who):
    bench.declare("write", approval=lambda ctx, args: Ask(f"{1 / 0}?", approver="boss"), approver=approver)
    bench.gate.set()
    replica, call = await bench.start(), bench.call()
    refused = await replica.answer(by(call, *who, question=await replica.answer(call)))
    assert (message(refused), bench.starts) == ("The tool could not check this call.", [])

"""No write happens without the approval that it needs, whatever the loop believes."""

import asyncio

import pytest

from sureloop import Ask, Card, ToolError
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

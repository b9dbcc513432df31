import threading
from datetime import UTC, datetime

import pytest
from sqlalchemy import text

from sureloop import Ask, Card, File, Result, ToolContext, ToolError, Toolset
from sureloop.runtime.errors import SetupError
from sureloop.testing import ToolBench
from tests.cli.support import write

REVISION = """\
from alembic import op
revision, down_revision = "1", None
def upgrade():
    op.execute("CREATE TABLE notes (note TEXT)")
"""


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    desk = Toolset("desk", migrations=write(tmp_path_factory.mktemp("sql") / "1.py", REVISION).parent)

    @desk.lifespan
    async def clients():
        yield "a client"

    def preview(ctx, args):
        return Ask("Sure?", Card(type="note.v1", data=args["note"])) if "!" in args["note"] else None

    @desk.tool(transactional=True, approval=preview, scopes=["notes"])
    async def add(ctx: ToolContext, note: str) -> list[str]:
        await ctx.db.execute(text("INSERT INTO notes VALUES (:note)"), {"note": note})
        if note == "bad":
            raise ToolError("Not that.")
        return list(await ctx.db.scalars(text("SELECT note FROM notes")))

    @desk.tool(effect="read")
    def who(ctx: ToolContext) -> Result:
        ctx.progress("Looking", 0.5)
        return Result([ctx.user_id, ctx.timezone, ctx.requested_at, ctx.state, ctx.token], for_model="Known.")

    @desk.tool(effect="read")
    def shout(files: list[File]) -> File:
        return File(files[0].data.upper(), "text/plain", files[0].name)

    @desk.tool(effect="read")
    def compute(code: str) -> object:
        return {"nan": {float("nan")}, "large": Result("a" * 600_000, "b" * 20_000)}[code]

    with ToolBench(desk) as bench:
        yield bench


def test_calls_share_a_migrated_database_and_pass_the_approval_function(bench):
    assert bench.call("add", {"note": "one"}).value == ["one"]
    refused = bench.call("add", {"note": "bad"})
    assert refused.value == {"error": {"code": "tool_failed", "message": "Not that."}}
    asking = bench.call("add", {"note": "two!"})
    assert (asking.content, asking.question) == (None, Ask("Sure?", Card(type="note.v1", data="two!")))
    assert bench.approve(asking).value == bench.approve(asking).value == ["one", "two!"]
    with pytest.raises(AssertionError, match="asked for no approval"):
        bench.approve(refused)


def test_the_runners_own_firewall_holds(bench):
    assert bench.call("add", {"notes": 1}).error == "invalid_arguments"
    assert bench.call("add", {"note": "x"}, scopes=[]).error == "not_allowed"
    assert bench.call("add", {"note": "x"}, scopes="notes", tainted=True).question
    with pytest.raises(LookupError, match="It has: add, who"):
        bench.call("ad")


async def test_the_context_is_the_callers_also_in_an_async_test(bench):
    call = bench.call(
        "who", user="ada", timezone="Asia/Tokyo", requested_at=datetime(2026, 3, 8, tzinfo=UTC), token="t"
    )
    assert call.value == ["ada", "Asia/Tokyo", "2026-03-08T00:00:00Z", "a client", "t"]
    assert (call.for_model, call.progress) == ("Known.", [("Looking", 0.5)])


def test_files_go_in_and_out(bench):
    [file] = bench.call("shout", {"files": [File(b"hi", name="a.txt")]}).files
    assert (file.data, file.name, file.mime_type) == (b"HI", "a.txt", "text/plain")
    assert bench.call("shout", {"files": ["file_" + "0" * 24]}).error == "invalid_arguments"


def test_results_are_cleaned_and_whole_and_a_crash_is_logged(bench, caplog):
    assert bench.call("compute", {"code": "nan"}).value == [None]
    large = bench.call("compute", {"code": "large"})
    assert (len(large.content), len(large.for_model)) == (600_000, 20_000)
    assert bench.call("compute", {"code": "secret"}).error == "tool_failed"
    assert "KeyError: 'secret'" in caplog.text


def test_the_start_up_hook_ends_with_the_bench_and_its_failure_is_raised():
    closed = threading.Event()

    async def once():
        assert not closed.is_set(), "No key"
        yield
        closed.set()

    toolset = Toolset("once", lifespan=once)
    with ToolBench(toolset) as bench:
        assert not closed.is_set()
    with pytest.raises(RuntimeError, match="not running"):
        bench.call("any")
    with pytest.raises(SetupError, match="No key"), ToolBench(toolset):
        pass

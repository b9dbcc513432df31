import asyncio
import json
import signal

import pytest

from sureloop import ToolError
from sureloop_tool_runner import TOOLSETS
from sureloop_tool_runner.tables import queries, tables
from tests.harness.ports import until

COUNTING = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c)"


def test_writes_ask_once_tainted_and_reads_taint():
    assert tables in TOOLSETS
    policies = {
        name: (
            tool.spec.effect,
            tool.transactional,
            tool.spec.approval,
            tool.spec.untrusted,
            *tool.spec.scopes,
        )
        for name, tool in tables.tools.items()
    }
    assert policies == {
        "save_table": ("write", True, "if_untrusted", False),
        "import_table": ("write", True, "if_untrusted", True),
        "list_tables": ("read", False, "never", True),
        "query_db": ("read", False, "never", True),
        "drop_table": ("write", True, "if_untrusted", False, "tables:drop"),
    }


async def test_numbers_compare_and_add_up_as_numbers(ada):
    await ada.save("t", ["price", "qty"], [["1,000.10", "10"], ["5.00", 9], ["0.20", "-"]])
    sql = """-- "a comment
        SELECT sum("price"), max(qty), avg(qty), sum(price > '9'), (SELECT price / 2 FROM t WHERE qty = 9),
        0.1 + 0.2, 'a "b"' FROM [t];"""
    answer = await ada.query(sql)
    assert answer["rows"] == [[1005.3, 10, 9.5, 1, 2.5, 0.3, 'a "b"']]
    assert answer["columns"][0] == 'sum("price")'


async def test_a_later_code_gives_earlier_cells_their_form_back(ada):
    await ada.save("t", ["v"], [["1.10"]])
    await ada.save("t", ["v"], [["1.10.2"]])
    assert await ada.rows("SELECT v FROM t") == [["1.10"], ["1.10.2"]]


async def test_errors_say_what_to_write_instead(ada):
    await ada.save("user-order", ["price"], [[1]])
    for sql, advice in {
        'SELECT sum("prize") FROM "user-order"': 'no such column: prize.*"user-order" has "price"',
        "SELECT * FROM orders": 'no such table: orders.*"user-order"',
        "SELECT * FROM user-order": "syntax error.*double quotes",
        "SELECT * FROM tables_saved": "no such table",
        "SELECT ?": "bindings",
        "SELECT '\0'": "NUL",
    }.items():
        with pytest.raises(ToolError, match=advice):
            await ada.query(sql)


async def test_only_one_select_runs(ada, tmp_path):
    await ada.save("t", ["a"], [[1]])
    for sql in [
        "",
        "DROP TABLE t",
        "PRAGMA query_only = OFF",
        f"ATTACH '{tmp_path}/copy' AS copy",
        f"VACUUM INTO '{tmp_path}/copy'",
        "SELECT 1; DELETE FROM t",
        "WITH x AS (SELECT 1) DELETE FROM t",
        "WITH x AS (SELECT 1) INSERT INTO t VALUES (2) RETURNING a",
        "SELECT * FROM pragma_database_list",
        f"SELECT LOAD_EXTENSION('{tmp_path}/copy')",
    ]:
        with pytest.raises(ToolError, match=r"only reads|no such function"):
            await ada.query(sql)
    assert await ada.rows("SELECT * FROM t") == [[1]]


async def test_the_sandbox_refuses_by_itself(tmp_path):
    for sql in [f"ATTACH '{tmp_path}/copy' AS copy", f"VACUUM INTO '{tmp_path}/copy'", "PRAGMA temp_store"]:
        request = {"sql": sql, "strict_sql": "SELECT 1", "tables": [], "seconds": 5}
        request |= {"words": [], "doubts": {}, "amounts": {}}
        assert "error" in await queries._ask_sandbox(json.dumps(request).encode())
    assert not (tmp_path / "copy").exists()


async def test_a_cut_result_says_so(ada):
    assert "notes" not in await ada.query(f"{COUNTING} SELECT n FROM c LIMIT 200")
    endless = await ada.call("query_db", sql=f"{COUNTING} SELECT n FROM c")
    assert endless.value.data["hasMore"]
    assert "cut after 200 rows" in endless.for_model["notes"][0]
    wide = await ada.query(f"{COUNTING} SELECT hex(zeroblob(5000)) FROM c")
    assert [note[:27] for note in wide["notes"]] == [
        "The result was cut after 11",
        "Long values were cut, and e",
    ]


async def test_any_value_can_be_sent(ada):
    rows = await ada.rows("SELECT x'ff', CAST(x'ff' AS TEXT), 1e999, 9007199254740993")
    assert rows == [["ff", "\ufffd", "inf", "9007199254740993"]]


async def test_endless_work_is_stopped(ada, monkeypatch):
    monkeypatch.setattr(queries, "SECONDS", 0.05)
    one_slow_call = "SELECT instr(hex(zeroblob(490000)), hex(zeroblob(240000)) || 'x')"
    for sql in [f"{COUNTING} SELECT count(*) FROM c", one_slow_call]:
        with pytest.raises(ToolError, match="was stopped"):
            await ada.query(sql)


async def test_memory_is_bounded(ada):
    for sql in ["SELECT zeroblob(2000000)", f"{COUNTING} SELECT zeroblob(900000) || n FROM c ORDER BY -n"]:
        with pytest.raises(ToolError, match="too much memory"):
            await ada.query(sql)


async def test_a_cancelled_query_leaves_no_process(ada, monkeypatch):
    started, start = [], asyncio.create_subprocess_exec

    async def recording(*arguments, **options):
        started.append(await start(*arguments, **options))
        return started[0]

    monkeypatch.setattr(asyncio, "create_subprocess_exec", recording)
    query = asyncio.create_task(ada.query(f"{COUNTING} SELECT count(*) FROM c"))
    await until(lambda: started)
    query.cancel()
    with pytest.raises(asyncio.CancelledError):
        await query
    assert started[0].returncode == -signal.SIGKILL


async def test_many_wide_tables_are_all_listed_but_not_queried_at_once(ada):
    columns = [f"{n:字>100}" for n in range(50)]
    for n in range(11):
        await ada.save(f"t{n}", columns, [["字" * 1000] * 50])
    listed = (await ada.call("list_tables")).for_model
    assert len(listed["tables"]) == 11
    assert "columns are left out" in listed["notes"][0]
    with pytest.raises(ToolError, match="the limit is 10"):
        await ada.query(f"SELECT 1 FROM {', '.join(f't{n}' for n in range(11))}")

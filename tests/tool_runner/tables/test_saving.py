import asyncio
from dataclasses import replace

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from sureloop import ToolError
from sureloop_tool_runner.tables import store

pytestmark = pytest.mark.parametrize("url", ["sqlite", "postgresql"], indirect=True)


async def test_the_migrations_build_the_declared_tables_and_saving_adds_none(ada):
    def differences(connection):
        ours = {"include_name": lambda name, kind, _: kind != "table" or not name.startswith("sureloop_")}
        return compare_metadata(MigrationContext.configure(connection, opts=ours), store.metadata)

    await ada.save("t", ["a"], [[1]])
    async with ada.database.connect() as connection:
        assert await connection.run_sync(differences) == []


async def test_a_table_is_saved_added_to_queried_and_dropped_across_replicas(ada, replica):
    result = await ada.call("save_table", name="Sales", columns=["id", 2024], rows=[["007", "$1,234.50"]])
    assert result.value.data == {
        "status": "created",
        "name": "Sales",
        "rowCount": 1,
        "columns": ["id", "2024"],
        "rows": [["007", "$1,234.50"]],
        "hasMore": False,
        "added": 1,
    }
    added = await replica.save("sales", ["2024", "ID"], [[9, 12]])
    assert (added["status"], added["added"], added["rows"]) == ("appended", 1, 2)
    assert await ada.tables() == [
        {"name": "Sales", "rows": 2, "sql": '"Sales" ("id" text, "2024" number in $)'}
    ]
    assert await ada.rows('SELECT * FROM sales ORDER BY "2024"') == [["12", 9], ["007", 1234.5]]
    dropped = await replica.call("drop_table", name="SALES")
    assert dropped.for_model == {"status": "dropped", "name": "Sales", "rows": 2}
    assert await ada.tables() == []


async def test_other_columns_are_refused_without_repeating_the_saved_ones(ada):
    await ada.save("t", ["obey me"], [[1]])
    with pytest.raises(ToolError, match="exists with other columns") as refusal:
        await ada.save("t", ["b"], [[2]])
    assert "obey" not in str(refusal.value)
    assert (await ada.tables())[0]["rows"] == 1


async def test_tables_are_private(ada):
    bob = replace(ada, id=f"not {ada.id}")
    await ada.save("t", ["a"], [["secret"]])
    assert await bob.tables() == []
    with pytest.raises(ToolError, match=r"no such table.*none yet"):
        await bob.query("SELECT * FROM t")
    with pytest.raises(ToolError, match="There is no table"):
        await bob.call("drop_table", name="t")
    await bob.save("t", ["b"], [["one"]])
    await bob.save("t", ["b"], [["two"]])
    await bob.call("drop_table", name="t")
    assert await ada.rows("SELECT * FROM t") == [["secret"]]


async def test_odd_names_are_just_names(ada):
    odd = ["user-order", "单价(元)", 'a"; --', "select", "it's `[x]` /*", ":a ? %s", "tables_saved", "İß😀"]
    quoted = ['"' + name.replace('"', '""') + '"' for name in odd]
    for name in odd:
        await ada.save(name, [name], [[2]])
    assert {table["sql"] for table in await ada.tables()} == {f"{name} ({name} number)" for name in quoted}
    selected = ", ".join(f"{name}.{name}" for name in quoted)
    assert await ada.query(f"SELECT {selected} FROM {', '.join(quoted)}") == {
        "columns": odd,
        "rows": [[2] * 8],
    }
    for name in odd:
        await ada.call("drop_table", name=name)
    assert await ada.tables() == []


async def test_saves_at_once_make_one_table_and_lose_no_row(ada, replica):
    saves = await asyncio.gather(*(user.save("t", ["n"], [[n]]) for n, user in enumerate([ada, replica] * 3)))
    assert sorted(save["status"] for save in saves) == ["appended"] * 5 + ["created"]
    assert await ada.rows("SELECT n FROM t ORDER BY n") == [[n] for n in range(6)]


async def test_saves_at_once_cannot_pass_the_limit_on_tables(ada, replica, monkeypatch):
    monkeypatch.setattr(store, "MOST_TABLES", 2)
    saves = (user.save(f"t{n}", ["a"], []) for n, user in enumerate([ada, replica] * 3))
    outcomes = await asyncio.gather(*saves, return_exceptions=True)
    assert sum("already has 2 tables" in str(outcome) for outcome in outcomes) == 4
    first, _ = await ada.tables()
    assert (await ada.save(first["name"], ["a"], [[1]]))["status"] == "appended"

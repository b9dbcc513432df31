"""A figure is right, or the query is refused."""

import random
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from sureloop import ToolError
from sureloop_tool_runner.tables import store
from sureloop_tool_runner.tables.functions import Functions
from sureloop_tool_runner.tables.rewriting import rewritten

SHOP = {
    "item": ["tea", "jam", "oil", "salt"],
    "price": ["10", "20", "sold out", None],
    "weight": ["1,200 kg", "300 kg", "90 kg", "-"],
    "cost": ["$5", "€7", "$30", None],
    "size": ["8", "9", "10-12", "11"],
    "day": ["12/31/2025", "1/5/2026", "10/2/2025", "TBD"],
    "room": ["Room 9", "Room 10", "Room 2", "Hall"],
    "code": ["007", "12", "5", "100"],
}


@pytest.fixture
async def shop(ada):
    await ada.save("t", list(SHOP), list(zip(*SHOP.values(), strict=True)))
    return ada


async def test_the_locale_that_a_table_was_saved_in_reads_it(ada):
    await replace(ada, locale="de-DE").save("t", ["a", "b"], [["1.250 €", "12,5"], ["2.500 €", "7,25"]])
    assert await ada.rows("SELECT sum(a), sum(b) FROM t") == [[3750, 19.75]]


async def test_a_table_from_before_locales_is_read_in_the_askers(ada):
    columns = '[{"name": "a", "type": "number", "unit": "€", "looks_numeric": false}]'
    old = {
        "name_key": "t",
        "name": "t",
        "columns_json": columns,
        "row_count": 1,
        "rows_json": '[["1.250 €"]]',
    }
    async with ada.database.transaction() as connection:
        await connection.execute(store.saved.insert().values(user_id=ada.id, **old))
    assert await replace(ada, locale="de").rows("SELECT a FROM t") == [[1250]]
    with pytest.raises(ToolError, match=r"'1.250 €'.*point or the comma.*number\(column"):
        await ada.query("SELECT sum(a) FROM t")
    assert await ada.rows("SELECT sum(number(a, ',')) FROM t") == [[1250]]


async def test_calculations_comparisons_and_orders_are_right(shop):
    for sql, rows in {
        "SELECT avg(price), max(price), min(price), sum(weight), 1 / 4, 5.5 % 2 FROM t": [
            [15, 20, 10, 1590, 0.25, 1.5]
        ],
        "SELECT item, max(price), avg(price * 2) FROM t": [["jam", 20, 30]],
        "SELECT max(p) FROM (SELECT price AS p FROM t)": [[20]],
        "SELECT item FROM t WHERE price > 15 OR price NOT BETWEEN 5 AND '25'": [["jam"]],
        "SELECT item, price FROM t WHERE price = 'sold out'": [["oil", "sold out"]],
        "SELECT price FROM t ORDER BY price DESC": [[20], [10], [None], ["sold out"]],
        "SELECT item, t.price p FROM t ORDER BY 2 DESC LIMIT 1": [["jam", 20]],
        "SELECT price AS item FROM t ORDER BY item DESC LIMIT 1": [[20]],
        "SELECT item, rank() OVER (ORDER BY price DESC) AS n FROM t ORDER BY n LIMIT 1": [["jam", 1]],
        "SELECT item FROM t ORDER BY weight LIMIT 1": [["oil"]],
        "SELECT min(day), max(day), sum(day >= '2026') FROM t": [["2025-10-02", "2026-01-05", 1]],
        "SELECT max(room), max(code), sum(code > 9), 1000.10 - 1000 FROM t": [["Room 10", "100", 2, 0.1]],
        "SELECT unit(cost), sum(number(cost)) FROM t GROUP BY 1 ORDER BY 1": [
            ["$", 35],
            ["€", 7],
            [None] * 2,
        ],
        "SELECT sum(size), min(cost COLLATE NOCASE) FROM t WHERE size != '10-12'": [[28, "$5"]],
        "WITH c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c LIMIT 5000) SELECT sum(0.1) FROM c": [[500]],
    }.items():
        assert await shop.rows(sql) == rows, sql


async def test_what_would_be_half_read_is_refused_with_the_cell_and_the_cure(shop):
    for sql, cause in {
        "SELECT sum(cost) FROM t": r"'\$5'.*several units",
        "SELECT item FROM t ORDER BY cost": "several units",
        "SELECT item FROM t WHERE cost > 6": "several units",
        "SELECT max(size) FROM t": "'10-12'.*Leave it out",
        "SELECT CAST(size AS INTEGER) FROM t": "'10-12'",
        "SELECT sum(item) FROM t": "'tea' is text",
        "SELECT max(day) - min(day) FROM t": "julianday",
        "SELECT item FROM t WHERE weight = '300 kg'": "sees '300 kg' as 300",
        "SELECT * FROM t ORDER BY 2 DESC": "Sort by a column's name",
        f"SELECT {'(' * 3000}1": "nested too deeply",
    }.items():
        with pytest.raises(ToolError, match=cause):
            await shop.query(sql)


async def test_only_a_query_that_reads_a_mixed_column_hears_of_it(shop):
    assert '"price"' in (await shop.query("SELECT avg(price) FROM t"))["notes"][0]
    assert "notes" not in await shop.query("SELECT sum(weight) FROM t")


FORMS = [
    *("{} + {}", "{}- {}", "{} * {}", "{} < {}", "{}>={}", "{} = {}", "{} <> {}", "{} AND {}", "({} OR {})"),
    *("- {}", "(NOT {})", "({})", "abs({})", "max({}, {})", "coalesce({}, {})", "CAST({} AS INTEGER)"),
    *("({} BETWEEN {} AND {})", "({} NOT BETWEEN {} AND {})", "({} IN ({}, {}))", "({} IS NULL)"),
    *("CASE WHEN {} THEN {} ELSE {} END", "CASE {} WHEN {} THEN {} END", "(SELECT {})", "{} /* + */ & {}"),
    *("EXISTS (SELECT * FROM t u WHERE u.a < {})", "length(a || 'a''-b') * {}"),
]
QUERIES = [
    "SELECT {}, {} AS x, {} y, t.* FROM t WHERE {} ORDER BY x NULLS LAST, a NULLS FIRST;",
    "SELECT sum({}), avg(DISTINCT {}) + 1, count(*) * 2, min({}) FROM t GROUP BY a HAVING {} LIMIT -1",
    "SELECT sum({}) FILTER (WHERE {}) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND CURRENT ROW) - 1 FROM t",
    "WITH c(n) AS (SELECT {} FROM t) SELECT DISTINCT n * 2, -n FROM c UNION ALL VALUES (1, 2 + 3)",
    "SELECT max({}) OVER w * 2 FROM t WINDOW w AS (PARTITION BY {} ORDER BY id DESC) ORDER BY id",
]


def test_on_whole_numbers_a_rewritten_query_gives_what_sqlite_does():
    chance = random.Random(0)

    def expression(depth):
        if not depth or chance.random() < 0.2:
            return chance.choice(["a", "t.a", '"b c"', "[b c]", "2", "0x10", "1e+1", "NULL"])
        return chance.choice(FORMS).format(*(expression(depth - 1) for _ in range(3)))

    with closing(sqlite3.connect(":memory:")) as database:
        Functions([], {}, {}).install(database)
        database.execute('CREATE TABLE t (id INTEGER, a INTEGER, "b c" INTEGER)')
        database.execute("INSERT INTO t VALUES (1, 3, -2), (2, 0, 7), (3, NULL, 1), (4, 5, 5)")
        for _ in range(600):
            sql = chance.choice(QUERIES).format(*(expression(3) for _ in range(4)))
            theirs = database.execute(sql)
            ours = database.execute(rewritten(sql, (), has_unsized=chance.random() < 0.5))
            assert (ours.description, ours.fetchall()) == (theirs.description, theirs.fetchall()), sql

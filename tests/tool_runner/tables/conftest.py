import json
import uuid
from dataclasses import dataclass

import pytest

from sureloop import ToolContext
from sureloop.database.engine import Database
from sureloop.tools.runner.results import outcome_of
from sureloop.tools.runner.tables import upgrade_toolset
from sureloop_tool_runner.tables import tables


@dataclass
class User:
    """Calls a tool with validated arguments and a connection."""

    database: Database
    id: str
    locale: str = "en"

    async def call(self, tool_name, **arguments):
        tool = tables.tools[tool_name]
        async with (
            self.database.transaction() if tool.transactional else self.database.connect() as connection
        ):
            ctx = ToolContext(user_id=self.id, locale=self.locale, connection=connection)
            result = await tool.function(ctx, **tool.signature.parse(json.dumps(arguments)))
        outcome = outcome_of(result)
        assert outcome.card_type == "table_card.v1"
        assert json.loads(outcome.for_model) == result.for_model
        return result

    async def save(self, name, columns, rows):
        return (await self.call("save_table", name=name, columns=columns, rows=rows)).for_model

    async def query(self, sql):
        return (await self.call("query_db", sql=sql)).for_model

    async def rows(self, sql):
        return (await self.query(sql))["rows"]

    async def tables(self):
        return (await self.call("list_tables")).for_model["tables"]


@pytest.fixture(scope="session")
def tables_postgres_url(postgres):
    """Shared between tests, which is safe because each has users of its own."""
    return postgres.create_database(f"tables_{uuid.uuid4().hex}")


@pytest.fixture
def url(request, tmp_path):
    if getattr(request, "param", "sqlite") == "sqlite":
        return f"sqlite:///{tmp_path}/tables.db"
    return request.getfixturevalue("tables_postgres_url")


@pytest.fixture
async def ada(url):
    database = Database(url)
    await upgrade_toolset(database, tables)
    yield User(database, uuid.uuid4().hex)
    await database.close()


@pytest.fixture
async def replica(ada, url):
    """The same user, through another runner."""
    database = Database(url)
    yield User(database, ada.id)
    await database.close()

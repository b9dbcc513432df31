"""Every version of an agent that has run, so that a paused turn resumes as it began."""

from collections.abc import Iterable
from contextlib import suppress

from pydantic import ValidationError
from sqlalchemy import select
from sqlalchemy.exc import IntegrityError

from sureloop.database.engine import Database
from sureloop_platform.agents.spec import Agent
from sureloop_platform.db.tables import agent_versions
from sureloop_platform.thread.formats import Unreadable


class AgentVersions:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.loaded: dict[str, Agent] = {}

    async def save(self, agents: Iterable[Agent]) -> None:
        for agent in agents:
            async with self._database.write() as connection:
                with suppress(IntegrityError):
                    row = {"version": agent.version, "body": agent.model_dump_json(exclude_none=True)}
                    await connection.execute(agent_versions.insert(), row)
            self.loaded[agent.version] = agent

    async def get(self, version: str) -> Agent:
        if version not in self.loaded:
            query = select(agent_versions.c.body).where(agent_versions.c.version == version)
            async with self._database.connect() as connection:
                body = (await connection.execute(query)).scalar_one()
            try:
                self.loaded[version] = Agent.model_validate_json(body)
            except ValidationError:
                # A key that we do not know may be a safeguard.
                raise Unreadable(
                    f"A newer release of Sureloop stored version {version} of an agent."
                ) from None
        return self.loaded[version]

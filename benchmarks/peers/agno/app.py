"""Agno's AgentOS on PostgreSQL, with its AG-UI interface."""

import os

from agno.agent import Agent
from agno.db.postgres import AsyncPostgresDb, create_async_postgres_engine
from agno.models.openai import OpenAIChat
from agno.os import AgentOS
from agno.os.interfaces.agui import AGUI
from agno.tools import tool

from benchmarks import shop


async def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


# The default pool keeps five connections, and under load would open and close the others.
engine = create_async_postgres_engine(os.environ["DATABASE_URL"], pool_size=20, max_overflow=0)
shared = {
    "model": OpenAIChat(id="scripted"),
    "db": AsyncPostgresDb(db_engine=engine),
    "add_history_to_context": True,
    # The default is the last three, and the other contestants send the model the whole thread.
    "num_history_runs": 1000,
    "telemetry": False,
}
refund = tool(requires_confirmation=True)(shop.refund_order)
agents = [
    Agent(id="adder", instructions="Add numbers with the tool.", tools=[add], **shared),
    Agent(id="clerk", instructions=shop.INSTRUCTIONS, tools=[*shop.UNGATED, refund], **shared),
]
interfaces = [AGUI(agent=agent, prefix=f"/{agent.id}") for agent in agents]
app = AgentOS(agents=agents, interfaces=interfaces, telemetry=False).get_app()

"""LangGraph with its PostgreSQL checkpointer, behind ag-ui-langgraph."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ag_ui_langgraph import LangGraphAgent, add_langgraph_fastapi_endpoint
from fastapi import FastAPI
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool

from benchmarks import shop


async def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    connection = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
    async with AsyncConnectionPool(os.environ["DATABASE_URL"], max_size=20, kwargs=connection) as pool:
        checkpointer = AsyncPostgresSaver(pool)
        await checkpointer.setup()
        model = ChatOpenAI(model="scripted", use_responses_api=False)
        graphs = {
            "adder": create_agent(
                model, [add], system_prompt="Add numbers with the tool.", checkpointer=checkpointer
            ),
            "clerk": create_agent(
                model,
                [*shop.UNGATED, shop.refund_order],
                system_prompt=shop.INSTRUCTIONS,
                middleware=[HumanInTheLoopMiddleware(interrupt_on={"refund_order": True})],
                checkpointer=checkpointer,
            ),
        }
        for name, graph in graphs.items():
            # By default events are also sent raw, and interrupts in an older form too, which costs CPU.
            agent = LangGraphAgent(
                name=name, graph=graph, emit_raw_events=False, enable_legacy_on_interrupt_event=False
            )
            add_langgraph_fastapi_endpoint(app, agent, f"/{name}/agui")
        yield


app = FastAPI(lifespan=lifespan)


@app.get("/health")
async def health() -> str:
    return "ok"

"""Pydantic AI with no storage, behind its AG-UI adapter."""

from pydantic_ai import Agent, DeferredToolRequests, Tool
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.ui.ag_ui import AGUIAdapter
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from benchmarks import shop


async def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


model = OpenAIChatModel("scripted")
agents = {
    "adder": Agent(model, instructions="Add numbers with the tool.", tools=[add]),
    "clerk": Agent(
        model,
        instructions=shop.INSTRUCTIONS,
        tools=[*shop.UNGATED, Tool(shop.refund_order, requires_approval=True)],
        output_type=[str, DeferredToolRequests],
    ),
}


async def run(request: Request) -> Response:
    return await AGUIAdapter.dispatch_request(request, agent=agents[request.path_params["agent"]])


async def health(request: Request) -> Response:
    return Response("ok")


app = Starlette(routes=[Route("/{agent}/agui", run, methods=["POST"]), Route("/health", health)])

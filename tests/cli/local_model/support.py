import asyncio
import time

import httpx
import pytest

from sureloop_cli.local_model import LocalModel, LocalModelNotReady

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"


class Watched(LocalModel):
    """The small model, keeping what it reports."""

    def __init__(self, gguf=None, **options):
        self.lines = []
        super().__init__(gguf, repository=SMALL, threads=1, report=self.lines.append, **options)

    def said(self, words):
        return any(words in line for line in self.lines)

    def refusal(self):
        with pytest.raises(LocalModelNotReady) as raised:
            asyncio.run(self.endpoint())
        return str(raised.value)

    def failure(self):
        until(lambda: self.said("SURELOOP_MODEL,"))
        return self.refusal()


def until(condition):
    """Poll. The suite's time limit ends a wait that never comes true."""
    while not condition():
        time.sleep(0.02)


def client_for(endpoint):
    return httpx.Client(
        base_url=endpoint.base_url.removesuffix("/v1"),
        headers={"Authorization": f"Bearer {endpoint.api_key}"},
        timeout=120,
        trust_env=False,
    )


def tool(name, required, optional=()):
    properties = {parameter: {"type": "string"} for parameter in [*required, *optional]}
    schema = {"type": "object", "properties": properties, "required": required}
    return {"type": "function", "function": {"name": name, "description": "Does it.", "parameters": schema}}


def system(name="Ada", time="15:31"):
    facts = f"User: {name}. Time zone: Asia/Shanghai. Language: en.\nCurrent time: Friday 2026-12-25 {time}."
    return {"role": "system", "content": f"Be brief.\n\n{facts}"}


def user(text):
    return {"role": "user", "content": text}


def exchange(arguments, result):
    call = {"id": "c1", "type": "function", "function": {"name": "get_weather", "arguments": arguments}}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": result},
    ]


WEATHER = [tool("get_weather", ["city"], ["units"])]
WARM_UP = {"messages": [system(), user("Hello")], "tools": WEATHER}

"""The tools, called as a runner would call them, but in this process and without a model."""

import json
from contextlib import AsyncExitStack, nullcontext
from dataclasses import replace

import sqlalchemy as sa

from sureloop import ToolContext
from sureloop.tools.invoke import invoke
from sureloop.tools.runner.results import outcome_of
from tests.harness import ROOT
from tests.harness.ports import unique
from tests.video_discovery.stand_in import TOPIC, vid
from video_discovery import tables, toolset

PROJECT = ROOT / "services/video-discovery"


class Desk(AsyncExitStack):
    def __init__(self, url):
        super().__init__()
        self.url = url

    async def open(self, **fields):
        """Settings are read here, so a test sets its own first."""
        state = await self.enter_async_context(toolset.running())
        self.db = await self.enter_async_context(toolset.connect(self.url))
        fields.setdefault("thread_id", unique())
        self.ctx = ToolContext(user_id="ann", state=state, connection=self.db, **fields)
        self.created = await self.call("create_video_discovery_run", topic=TOPIC)
        self.run_id = self.created["run_id"]
        return self

    async def twin(self, **changes):
        """The same run, on a connection of its own."""
        twin = Desk(self.url)
        twin.run_id, twin.db = self.run_id, await self.enter_async_context(toolset.connect(self.url))
        twin.ctx = replace(self.ctx, connection=twin.db, **changes)
        return twin

    async def call(self, name, /, **arguments):
        tool = toolset.tools[name]
        parsed = tool.signature.parse(json.dumps(arguments))
        async with self.ctx.transaction() if tool.transactional else nullcontext():
            self.outcome = outcome_of(await invoke(tool.function, ctx=self.ctx, **parsed))
        return json.loads(self.outcome.content)

    async def __call__(self, name, /, **arguments):
        return await self.call(name, run_id=self.run_id, **arguments)

    async def search(self, keyword=TOPIC, **arguments):
        return await self("douyin_search_tikhub", keyword=keyword, **arguments)

    async def grade(self, grade, *numbers, relevance=0.9):
        given = [
            {"aweme_id": vid(n), "grade": grade, "relevance": relevance, "reason": "理由"} for n in numbers
        ]
        return await self("batch_save_video_candidate_evaluations", evaluations=given)

    async def state(self):
        return (await self("query_video_discovery_state"))["data"]

    async def candidate(self, number):
        state = await self.state()
        everyone = [*state["primary"], *state["rejected"], *state["pending_evaluation"]]
        return next(candidate for candidate in everyone if candidate["aweme_id"] == vid(number))

    async def gaps(self):
        return [gap["condition"] for gap in (await self("audit_video_discovery_run"))["missing"]]


async def row_counts(db, run_id):
    counts = [
        sa.select(sa.func.count()).where(table.c.run_id == run_id)
        for table in (tables.runs, tables.pages, tables.candidates)
    ]
    return [await db.scalar(count) for count in counts]


def with_budgets(desk, **budgets):
    return desk.open(input={"topic": TOPIC, "budgets": budgets})

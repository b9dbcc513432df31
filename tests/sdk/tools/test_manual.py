import json
import re

from sureloop.protocol.values import Caller
from tests.harness import ROOT
from tests.sdk.bench import Bench, gist, message

MANUAL = ROOT / "docs/guides/tools.md"


async def test_the_manuals_first_example_works(tmp_path):
    example = {}
    exec(re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.S)[1], example)
    async with Bench(f"sqlite:///{tmp_path}/tools.db") as bench:
        bench.toolset = example["shop"]
        replica, caller = await bench.start(), Caller(scopes=("orders:write",))
        assert "no order" in message(await replica.answer(bench.call("get_order", {"order_id": "8"})))

        call = bench.call("refund", {"order_id": "7", "cents": 2500}, caller=caller)
        assert (await replica.answer(call)).message == "Refund $25.00 of order 7?"
        outcome = await replica.answer(call.model_copy(update={"approved": True}))
        assert outcome.card_type == "refund_card.v1"
        order = gist(await replica.answer(bench.call("get_order", {"order_id": "7"})))
        assert json.loads(order)["refunded"] == 2500

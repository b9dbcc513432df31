from benchmarks.shop import UNGATED, refund_order
from sureloop import Toolset

store = Toolset("store")

for function in UNGATED:
    store.tool(effect="write" if function.__name__.startswith(("create", "update")) else "read")(function)
store.tool(effect="write", approval="always")(refund_order)

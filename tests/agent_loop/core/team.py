"""A thread and its children through the pure core, with the test carrying word between them."""

from sureloop.protocol.events import CancelRun
from sureloop_agent_loop.core.inputs import ChildSeen, ParentSeen
from sureloop_agent_loop.core.parents import wants
from sureloop_agent_loop.records import claimed_by_others, records_of
from sureloop_platform.agents.spec import Agent
from sureloop_platform.agents.teams import introduced
from sureloop_platform.db.tables import approvals, child_effects
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.fold import fold
from sureloop_platform.thread.waits import OnChild, waits
from tests.agent_loop.core.table import THREAD, Table


def agents_of(**files):
    plain = {"instructions": "Help.", "tools": ["shop.*", "office.*"]}
    return introduced({name: Agent.model_validate(plain | keys) for name, keys in files.items()})


class Member(Table):
    """Requests name the agent `agent`."""

    def __init__(self, agents, thread=THREAD, above=None):
        super().__init__()
        self.named, self.thread, self.above, self.children = agents["agent"], thread, above, {}
        self.inbox = []
        self.agent, self.families = self.named, above.families if above else {}
        self.change(agents={it.version: it for it in agents.values()}, deployed=agents)

    def take(self, happened):
        self.change(
            seed=self.thread.id, is_wanted=self._is_wanted(), family_effects=frozenset(self._claims())
        )
        self.change(others_effects=claimed_by_others(self._claims(), self.thread))
        return super().take(happened)

    def keep(self, draft):
        records = records_of(self.thread, draft) if draft.entries else {}
        self.inbox += records.get(approvals, ())
        for row in records.get(child_effects, ()):
            self._claims()[row["effect_key"]] = row["thread"]

    def _claims(self):
        return self.families.setdefault(self.state.parent and self.state.parent.family, {})

    def _is_wanted(self):
        call_id = self.thread.id.rpartition("/")[2]
        return not self.above or (wants(self.above.state, call_id) and self.above._is_wanted())

    def prompt(self):
        self.agent = self.world.agents[self.state.turn.agent_version]
        try:
            return super().prompt()
        finally:
            self.agent = self.named

    def delegate(self, *names):
        """One reply that gives each a task. Returns their tables, once they have begun."""
        entries = self.reply("", *((name, {"task": f"Task {n}"}) for n, name in enumerate(names)))
        self.talk()
        return [self.children[call.id] for call in entries[0].calls if call.id in self.children]

    def tell(self, call_id):
        if call_id not in self.children:
            thread = self.thread.child(self.state.epoch, call_id)
            self.children[call_id] = Member(self.world.deployed, thread, self)
        child = self.children[call_id]
        child.change(now=self.world.now, toolsets=self.world.toolsets, public_url=self.world.public_url)
        return child.take(ParentSeen(self.thread, call_id, self.state))

    def hear(self, call_id):
        child = self.children[call_id]
        return self.take(ChildSeen(call_id, child.state, sorted(child.log, key=lambda it: (it.turn, it.seq))))

    def talk(self):
        """Until nobody in the family has anything new."""
        root = self
        while root.above:
            root = root.above
        while root._pass_words():
            pass

    def _pass_words(self):
        moved = [self.tell(wait.call_id) for wait in waits(self.state) if isinstance(wait, OnChild)]
        moved += [child._pass_words() for child in self.children.values()]
        moved += [self.hear(call_id) for call_id in self.children]
        assert fold(self.log) == self.state
        return any(moved)

    def cancel(self):
        return self.take(CancelRun(thread=self.thread, run_id=self.state.turn.run_id))

    @property
    def result(self):
        return self.of(e.CallFinished)[-1].outcome

    @property
    def tools(self):
        return [it["function"]["name"] for it in self.prompt().tools]


def team(**files):
    """Its user has just written to `agent`."""
    root = Member(agents_of(**files))
    root.say()
    return root

"""Which thread is whose child, as the parents' own logs have it."""

from dataclasses import dataclass
from functools import cached_property
from math import inf

from sureloop_platform.thread import entries as e
from sureloop_platform.thread import team_entries as t
from tests.system.proof.evidence import Stored, children_of


@dataclass
class Link:
    """One call that gave a task."""

    parent: Stored
    started: t.ChildStarted
    child: Stored

    @property
    def id(self):
        return self.started.child.id

    @cached_property
    def reply(self):
        return next(it for it in self.parent.of(e.ModelReplied) if self.id in [c.id for c in it.calls])

    @cached_property
    def results(self):
        """One, or two if the first says that it is pending."""
        return [it for it in self.parent.of(e.CallFinished | e.CallSettled) if it.call_id == self.id]

    @cached_property
    def reports(self):
        return [it for it in self.parent.of(t.ChildReported) if it.call_id == self.id]

    @cached_property
    def unwanted_at(self):
        """When the parent's log first held a stop of the call's turn, or the call's last result."""
        open_until = self.results[0].seq if self.results else inf
        ends = [it for it in self.parent.of(e.StopDecided) if self.started.seq < it.seq < open_until]
        ends += [it for it in self.results if not getattr(it, "pending", None)]
        return min((self.parent.stored_at[it.seq] for it in ends), default=inf)

    def known_at(self, seq):
        """How far the parent had read the child's log by its own entry `seq`."""
        return max((it.through for it in self.reports if it.seq < seq), default=0)


class Families:
    def __init__(self, threads):
        """`threads` are by key. The links are by their call's id, and by their child's key."""
        self.threads = threads
        self.links = {
            started.child.id: Link(stored, started, threads.get(child.key) or Stored(child, None, []))
            for stored in threads.values()
            for started, child in children_of(stored.thread, stored.own)
        }
        self.above = {link.child.thread.key: link for link in self.links.values()}

    def ancestry(self, stored):
        """The links above it, the nearest first."""
        link = self.above.get(stored.thread.key)
        return [link, *self.ancestry(link.parent)] if link else []

    def root_of(self, stored):
        return links[-1].parent if (links := self.ancestry(stored)) else stored

    def below(self, stored):
        return [self.links[it.child.id] for it in stored.of(t.ChildStarted)]

    def with_descendants(self, stored):
        return [stored, *(it for link in self.below(stored) for it in self.with_descendants(link.child))]

    def is_tainted(self, stored, before, outside_tools):
        """Whether outside text had reached it before that entry, from its parent, a child or its own work."""
        link = self.above.get(stored.thread.key)
        if link and self.is_tainted(link.parent, link.reply.seq, outside_tools):
            return True
        return any(self._taints(entry, outside_tools) for entry in stored.log if entry.seq < before)

    def _taints(self, entry, outside_tools):
        match entry:
            case e.UserSaid(payload=str()) | t.StaffSaid(what="reply"):
                return True
            case e.CallFinished() | e.CallSettled() if entry.outcome.error is None:
                if link := self.links.get(entry.call_id):
                    return self.is_tainted(link.child, link.known_at(entry.seq) + 1, outside_tools)
                return entry.tool in outside_tools and not getattr(entry, "pending", None)
        return False

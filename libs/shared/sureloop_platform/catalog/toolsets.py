"""The tools that exist just now, as their runners announce them."""

import logging
import math
import re
from dataclasses import dataclass

from pydantic import ValidationError

from sureloop.protocol.events import ToolsAnnounced
from sureloop.protocol.manifests import ANNOUNCE_SECONDS, tools_of
from sureloop.protocol.text import clean_text, shorten
from sureloop.protocol.values import TOOLSET_NAME, ToolSpec
from sureloop.runtime import clock
from sureloop_platform.catalog.vetting import vetted

logger = logging.getLogger(__name__)

_SILENCE_SECONDS = 5 * ANNOUNCE_SECONDS


@dataclass(frozen=True)
class _Listing:
    manifest: ToolsAnnounced
    heard_at: float

    @property
    def live(self) -> bool:
        return clock.now() - self.heard_at < _SILENCE_SECONDS


class Catalog:
    def __init__(self) -> None:
        self._listings: dict[str, _Listing] = {}
        self.toolsets: dict[str, tuple[ToolSpec, ...]] = {}
        self._faults: dict[str, list[str]] = {}
        # The latest word from a runner that cannot reach its server. Other runners may still reach theirs.
        self._outages: dict[str, _Listing] = {}
        # By an operator: `shop.refund`, or `shop.*`.
        self.switched_off: frozenset[str] = frozenset()

    def problems(self) -> list[str]:
        """What is wrong with manifests, and then what their runners report."""
        found = [
            f"Toolset {name}: {fault}." for name, faults in sorted(self._faults.items()) for fault in faults
        ]
        reports = [outage for _, outage in sorted(self._outages.items()) if outage.live]
        reports += [listing for _, listing in sorted(self._listings.items()) if listing.manifest.available]
        return found + [problem for report in reports for problem in report.manifest.problems]

    def offline(self) -> frozenset[str]:
        return frozenset(name for name, listing in self._listings.items() if not listing.live)

    def with_runners(self) -> frozenset[str]:
        """Unlike for `offline`, a runner counts even while it cannot reach the server behind its tools."""
        listings = (*self._listings.items(), *self._outages.items())
        return frozenset(name for name, listing in listings if listing.live)

    def with_hook(self, hook: str) -> frozenset[str]:
        return frozenset(name for name, listing in self._listings.items() if hook in listing.manifest.hooks)

    def hear(self, toolset: str, body: bytes) -> None:
        if not re.fullmatch(TOOLSET_NAME, toolset):
            return
        try:
            manifest = ToolsAnnounced.model_validate_json(body)
            if manifest.available:
                self._hear_offer(toolset, manifest)
            else:
                self._hear_outage(toolset, manifest)
        except ValueError as error:
            self._report(toolset, [f"its manifest is ignored, because of {_cause(error)}"])

    def _hear_offer(self, toolset: str, manifest: ToolsAnnounced) -> None:
        known, outage = self._listings.get(toolset), self._outages.get(toolset)
        if known and manifest == known.manifest:
            return
        # It is over when that runner has recovered, or when a new one may have taken its place.
        if outage and known:
            is_new = manifest.started_at > max(known.manifest.started_at, outage.manifest.started_at)
            if is_new or manifest.started_at == outage.manifest.started_at:
                del self._outages[toolset]
        # In a rolling upgrade both versions announce themselves. The newer wins for as long as it lives.
        if known and manifest.started_at < known.manifest.started_at and self._heard_lately(known):
            return
        self._list(toolset, _Listing(manifest, self._heard_at(toolset, manifest)))

    def _hear_outage(self, toolset: str, manifest: ToolsAnnounced) -> None:
        outage = self._outages.get(toolset)
        if outage and manifest == outage.manifest:
            return
        heard_at = self._heard_at(toolset, manifest)
        if toolset not in self._listings:
            # The tools that it last had are then known, and shown as down.
            self._list(toolset, _Listing(manifest, heard_at=-math.inf))
        self._outages[toolset] = _Listing(manifest, heard_at)

    def _heard_at(self, toolset: str, manifest: ToolsAnnounced) -> float:
        """The first one heard may be days old. A later one is news, whatever its runner's clock says."""
        return clock.now() if toolset in self._listings else min(manifest.at, clock.now())

    def _list(self, toolset: str, listing: _Listing) -> None:
        known, new = self._listings.get(toolset), listing.manifest
        same = known and (known.manifest.tools, known.manifest.packed_tools) == (new.tools, new.packed_tools)
        if not same or toolset in self._faults:
            tools, faults = vetted(tools_of(new))
            self._report(toolset, faults)
            if self.toolsets.get(toolset) != tools:
                self.toolsets = {**self.toolsets, toolset: tools}
        self._listings[toolset] = listing

    def _report(self, toolset: str, faults: list[str]) -> None:
        if faults != self._faults.pop(toolset, []):
            for fault in faults:
                logger.error("A bad manifest of toolset %s: %s", toolset, fault)
        if faults:
            self._faults[toolset] = faults

    @staticmethod
    def _heard_lately(listing: _Listing) -> bool:
        return clock.now() - listing.heard_at < 2 * ANNOUNCE_SECONDS


def _cause(error: ValueError) -> str:
    if not isinstance(error, ValidationError):
        return "packed_tools, which cannot be unpacked"
    first = error.errors()[0]
    return clean_text(shorten(f"{'.'.join(map(str, first['loc'])) or 'the top'}: {first['msg']}", 200))

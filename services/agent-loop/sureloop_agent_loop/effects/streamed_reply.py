"""One attempt's reply as it arrives: cleaned, gathered, and passed on as far as it may be shown."""

from collections.abc import Callable

from sureloop.protocol.text import clean_json, clean_text
from sureloop_agent_loop.core.guards.image_links import ImageLinks
from sureloop_agent_loop.core.guards.stream_filter import Pieces, Screen
from sureloop_agent_loop.core.inputs import ModelAnswered, PartialReply, Proposal
from sureloop_agent_loop.core.prompt.building import Prompt
from sureloop_agent_loop.core.prompt.tokens import estimate_tokens
from sureloop_agent_loop.models.port import Finished, Reasoning, Text
from sureloop_platform.live.port import Delta
from sureloop_platform.thread.state import Attempt
from sureloop_platform.thread.values import Usage


class StreamedReply:
    def __init__(self, attempt: Attempt, show: Callable[[Delta], None]) -> None:
        self.attempt = attempt
        self._show = show
        self._screen = Screen(attempt.showing)
        self._text = Pieces()
        self._reasoning = Pieces()
        self._prompt_tokens = 0
        self._links: dict[type[Text | Reasoning], ImageLinks] = {}

    def begin(self, prompt: Prompt) -> None:
        self._prompt_tokens = prompt.tokens
        if prompt.sources:
            self._links = {kind: ImageLinks(prompt.sources) for kind in (Reasoning, Text)}

    @property
    def progress(self) -> PartialReply:
        written = estimate_tokens(self._text.text + self._reasoning.text)
        return PartialReply(self._text.text[: self._screen.passed], self._prompt_tokens, written)

    def add(self, chunk: Text | Reasoning) -> None:
        if self._links and isinstance(chunk, Text):
            # A client cannot add to the reasoning once the text has begun.
            self._pass_on(Reasoning(self._links[Reasoning].rest()))
        self._pass_on(type(chunk)(self._links[type(chunk)].add(chunk.text)) if self._links else chunk)

    def _pass_on(self, chunk: Text | Reasoning) -> None:
        if isinstance(chunk, Text):
            self._text.add(chunk.text)
            offset = self._screen.passed
            if text := self._screen.let_through(self._text.text):
                self._show(Delta(attempt_id=self.attempt.id, part="text", offset=offset, text=text))
            return
        offset = len(self._reasoning.text)
        # Reasoning about a hidden answer would give it away.
        if (text := self._reasoning.add(chunk.text)) and self.attempt.showing == "shown":
            self._show(Delta(attempt_id=self.attempt.id, part="reasoning", offset=offset, text=text))

    def answer(self, finished: Finished, prompt: Prompt) -> ModelAnswered:
        for kind, links in self._links.items():
            self._pass_on(kind(links.rest()))
        return ModelAnswered(
            attempt_id=self.attempt.id,
            text=self._text.text,
            reasoning=self._reasoning.text,
            calls=tuple(
                Proposal(clean_text(call.name), clean_text(call.arguments), clean_json(call.provider_fields))
                for call in finished.calls
            ),
            out_of_tokens=finished.reason == "length",
            provider_fields=clean_json(finished.provider_fields),
            usage=usage_of(self.attempt.model, finished),
            prompt_tokens=prompt.tokens,
            prompt_budget=prompt.budget,
            window=prompt.window,
            frontend_tools=prompt.frontend_tools,
            sources=prompt.sources,
            leaving_turn=prompt.leaving_turn,
        )


def usage_of(model: str, finished: Finished) -> Usage:
    return Usage(
        model=model,
        input_tokens=finished.input_tokens,
        output_tokens=finished.output_tokens,
        reasoning_tokens=finished.reasoning_tokens,
        cached_input_tokens=finished.cached_input_tokens,
        cache_write_input_tokens=finished.cache_write_input_tokens,
    )

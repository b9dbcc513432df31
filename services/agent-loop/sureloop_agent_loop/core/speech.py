"""Voice messages. A turn waits for their transcripts before it calls a model."""

from sureloop.protocol.events import Transcribed
from sureloop.protocol.failures import SpeechCode
from sureloop_agent_loop.core import endings
from sureloop_agent_loop.core.draft import Draft
from sureloop_agent_loop.core.owed import clip_id
from sureloop_platform.speech import MAX_AUDIO_SECONDS
from sureloop_platform.thread.entries import SpeechHeard, SpeechSent
from sureloop_platform.thread.state import Clip, Turn
from sureloop_platform.thread.waits import OnSpeech, waits

# We know a recording's size, not its length. Nobody records speech at a lower rate than this.
_BYTES_PER_SECOND = 600
# For a queue, or an engine that is loading its model.
_ALLOWANCES = 4


def send(draft: Draft) -> None:
    sizes = [clip.audio.file.size for clip in draft.turn.speech.clips]
    longest = sum(min(MAX_AUDIO_SECONDS, size / _BYTES_PER_SECOND) for size in sizes)
    draft.add(SpeechSent(deadline=draft.world.now + _ALLOWANCES * draft.world.call_allowance + longest))


def take_transcript(draft: Draft, answer: Transcribed) -> None:
    for wait in waits(draft.state):
        if isinstance(wait, OnSpeech) and clip_id(answer.thread, draft.turn, wait) == answer.clip_id:
            text = "" if answer.error else answer.text.strip()
            close(draft, wait.clip, text, answer.error or (None if text else "no_speech"))


def is_unheard(turn: Turn) -> bool:
    """Whether to interrupt it now would lose the user's words, where typed ones would stay in the thread."""
    return bool(turn.speech.clips) and not turn.calls


def is_interrupted(draft: Draft) -> bool:
    """Whether a queued message interrupts this turn. That was put off until its transcript had come."""
    agents = (
        draft.world.agents[queued.agent_version] for queued in draft.state.queue if queued.origin == "user"
    )
    return draft.turn.origin == "user" and any(agent.on_busy == "interrupt" for agent in agents)


def close(draft: Draft, clip: Clip, text: str, error: SpeechCode | None) -> None:
    speech = draft.turn.speech
    if error == "no_speech" and (speech.has_words or len(speech.clips) > 1):
        error = None
    draft.add(SpeechHeard(said_seq=clip.seq, text=text, error=error))
    if error:
        endings.stop(draft, error)

"""Which model gets a step, and whether it is shown the thread's images."""

from sureloop_agent_loop.core import notices
from sureloop_agent_loop.core.draft import Draft
from sureloop_platform.agents.spec import Agent, ModelChoice
from sureloop_platform.thread.entries import NoticeGiven


def model_chain(agent: Agent, stage: int, *, for_images: bool) -> tuple[ModelChoice, ...]:
    model = agent.vision_model if for_images else agent.plan[stage].model
    return (model or ModelChoice()).chain


def needs_vision_model(draft: Draft) -> bool:
    """An agent that names one is taken to mean it, unless its own model is known to see."""
    return bool(draft.agent.vision_model) and _wants_images(draft) and not _sees(draft, draft.stage.model)


def models_of(draft: Draft) -> tuple[ModelChoice, ...]:
    return model_chain(draft.agent, draft.turn.stage, for_images=needs_vision_model(draft))


def shows_images(draft: Draft, model: ModelChoice) -> bool:
    """A user is told, once, when a new image cannot be shown. A tool may still be able to read it."""
    if not _wants_images(draft):
        return False
    may_see = needs_vision_model(draft) or _sees(draft, model) is not False
    if may_see and not draft.turn.retry.without_images:
        return True
    if draft.turn.images == "new":
        text = notices.in_language(draft.turn.caller.locale, notices.BLIND)
        draft.add(NoticeGiven(message_id=draft.new_id("msg"), text=text, about_images=True))
    return False


def _wants_images(draft: Draft) -> bool:
    in_window = draft.state.image_turn >= draft.state.window.first_turn
    return draft.stage.images and (
        draft.turn.images != "none" or (in_window and draft.agent.limits.images > 0)
    )


def _sees(draft: Draft, model: ModelChoice | None) -> bool | None:
    """None if nobody knows. Then we try, and the provider's refusal is the user's answer."""
    if model and model.vision is not None:
        return model.vision
    return draft.world.vision.get((model.name if model else None) or draft.world.default_model)

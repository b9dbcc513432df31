"""What the platform itself says to users, in English and Chinese."""

from collections import Counter

from sureloop.protocol.failures import ModelFault, StopCode
from sureloop_platform.agents.spec import Agent, NoticeCode
from sureloop_platform.thread.state import State, Turn

_STOPPED: dict[StopCode, tuple[str, str]] = {
    "step_limit": (
        "I stopped because this took too many steps. Ask me to go on, or try a smaller request.",
        "这个请求所需的步骤超过了上限，我已停止。你可以让我继续，或把请求拆小一些。",
    ),
    "loop_detected": (
        "I stopped because I kept repeating the same action without progress. Try asking in another way.",
        "我一直在重复同样的操作却没有进展，因此已停止。请换一种说法再试。",
    ),
    "budget_exceeded": (
        "I stopped because this request used up its budget. Ask me to go on, or try a smaller request.",
        "这个请求的额度已用完，我已停止。你可以让我继续，或把请求拆小一些。",
    ),
    "quota_exceeded": (
        "I stopped because today's allowance is used up. Please try again tomorrow.",
        "今天的用量已达上限，我已停止。请明天再试。",
    ),
    "deadline_exceeded": (
        "I stopped because this took longer than I am allowed. Please try again.",
        "处理时间超过了上限，我已停止。请再试一次。",
    ),
    "model_failed": (
        "I could not get an answer from the model. Please try again in a moment.",
        "模型未能给出回答，请稍后再试。",
    ),
    "content_refused": (
        "The model's provider refused this content. I have set it aside, so we can go on.",
        "模型服务商拒绝了这部分内容。我已将它搁置，你可以继续聊别的。",
    ),
    "incomplete": (
        "I stopped because I could not complete the steps that this task requires.",
        "我未能完成这项任务必需的步骤，因此已停止。",
    ),
    "task_failed": ("I could not complete this task.", "我未能完成这项任务。"),
    "no_speech": (
        "I heard no speech in that recording. Please try again.",
        "这段录音里没有听到说话声，请再试一次。",
    ),
    "audio_empty": ("That recording holds no audio. Please try again.", "这段录音没有任何声音，请再试一次。"),
    "audio_unreadable": (
        "That recording is damaged, or is not audio that I can read. Please record it again.",
        "这段录音已损坏，或不是我能读取的音频。请重新录制。",
    ),
    "audio_too_long": (
        "That recording is longer than 10 minutes. Please send a shorter one.",
        "这段录音超过了 10 分钟，请发送短一些的。",
    ),
    "speech_failed": (
        "I cannot listen to voice messages just now. Please try again, or type it.",
        "我暂时无法收听语音消息。请稍后再试，或改用文字。",
    ),
}

_UNAVAILABLE = ("I am unable to answer just now. Please try again later.", "我暂时无法回答，请稍后再试。")
# Where trying again at once would not help. The cause is for operators, and goes to the timeline.
_MODEL_FAULTS: dict[ModelFault, tuple[str, str]] = {
    "unauthorized": _UNAVAILABLE,
    "rejected": _UNAVAILABLE,
    "context_length": (
        "This is more than the model can read at once. Please try something shorter.",
        "内容超出了模型一次能读取的长度，请缩短后再试。",
    ),
}

EXPIRED = (
    "I waited for an answer that did not come, so I went no further. Ask again if you still want this.",
    "一直没有等到确认，所以我没有继续。如果仍然需要，请重新告诉我。",
)
REFUSED_BY_CHECK = (
    "I cannot help with that. I have set it aside, so we can go on.",
    "这个我无法协助。我已将它搁置，你可以继续聊别的。",
)
UNCHECKED = (
    "A check that I must make did not work, so I went no further. Please try again.",
    "一项必需的检查未能完成，所以我没有继续。请再试一次。",
)
UNATTENDED = (
    "I have gone on by myself for a long while, so I have stopped. Write to me if I should continue.",
    "我已经自行处理了很久，现已停止。如需继续，请告诉我。",
)
BLIND = (
    "The model that I use cannot see images or scanned pages, so I will go on without looking at them.",
    "我使用的模型无法查看图片或扫描页，所以我会在不看它们的情况下继续。",
)
IMAGE_REJECTED = (
    "The model's provider rejected this request, which held an image. Try another, or go on without it.",
    "模型服务商拒绝了这个带图片的请求。请换一张图片，或不带图片继续。",
)
_OF_STAFF: dict[NoticeCode, tuple[str, str]] = {
    "with_staff": (
        "I have passed this to a member of staff, who will reply here.",
        "我已将对话转给人工客服，他们会在这里回复你。",
    ),
    "staff_released": (
        "The staff have handed this conversation back, so you are talking to the assistant again.",
        "人工服务已结束，接下来由助手继续为你服务。",
    ),
    "staff_expired": (
        "No member of staff has answered, so you are talking to the assistant again.",
        "暂时没有人工客服回复，接下来由助手继续为你服务。",
    ),
}
_DONE = ("Before that, I had already done this: {tools}.", "在此之前，我已经完成：{tools}。")
_PERHAPS_DONE = (
    "This may or may not have taken effect: {tools}.",
    "以下操作可能已经生效，也可能没有：{tools}。",
)
_NOT_DONE = ("This failed, and was not done: {tools}.", "以下操作失败，没有完成：{tools}。")


def stopped(code: StopCode, locale: str) -> str:
    return in_language(locale, _STOPPED[code])


def own_words(agent: Agent, code: NoticeCode, locale: str) -> str | None:
    """For the user's locale, or else their language, or else in English where ours would be too."""
    words = agent.notices.get(code)
    if not isinstance(words, dict):
        return words
    language = locale.split("-")[0]
    alike = [name for name in words if name.split("-")[0] == language]
    choices = (locale, language, *alike, *(() if language == "zh" else ("en",)))
    return next((words[name] for name in choices if name in words), None)


def of_staff(agent: Agent, code: NoticeCode, locale: str) -> str:
    return own_words(agent, code, locale) or in_language(locale, _OF_STAFF[code])


def with_effects(notice: str, state: State) -> str:
    """A user who reads only that we stopped would ask for the same payment again."""
    done = _listing(state.current, _DONE, Counter(state.current.done))
    return " ".join(filter(None, [notice, done, shortfall(state)]))


def shortfall(state: State) -> str:
    """Which of the turn's effects failed or are in doubt, whatever the model has said of them."""
    turn = state.current
    # A late result may have settled a doubt.
    in_doubt = Counter(turn.doubted_tools) & Counter(doubt.tool for doubt in state.doubts)
    in_doubt += Counter(turn.doubted_below)
    failed = Counter(call.tool for call in turn.unmet)
    return " ".join(
        filter(None, [_listing(turn, _NOT_DONE, failed), _listing(turn, _PERHAPS_DONE, in_doubt)])
    )


def _listing(turn: Turn, words: tuple[str, str], tools: Counter[str]) -> str:
    names = ", ".join(name if count == 1 else f"{name} ({count})" for name, count in tools.items())
    return in_language(turn.caller.locale, words).format(tools=names) if tools else ""


def model_failed(fault: ModelFault, locale: str) -> str:
    return in_language(locale, _MODEL_FAULTS.get(fault, _STOPPED["model_failed"]))


def in_language(locale: str, translations: tuple[str, str]) -> str:
    return translations[locale.split("-")[0] == "zh"]

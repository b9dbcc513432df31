"""Putting a prompt's images in."""

from dataclasses import replace

from sureloop.protocol.values import FileRef, Thread
from sureloop.storage import FileRefused, Storage
from sureloop_agent_loop.core.prompt.building import Prompt
from sureloop_agent_loop.core.prompt.conversation import Json
from sureloop_agent_loop.core.prompt.files import picture_id, scans_shown


async def with_images(storage: Storage | None, thread: Thread, prompt: Prompt) -> Prompt:
    """The core names each image by its id. Providers get the bytes, never a link to fetch."""
    parts = {picture_id(image): await _parts_of(storage, thread, image) for image in prompt.images}

    def filled(message: Json) -> Json:
        if not isinstance(content := message["content"], list):
            return message
        return {
            **message,
            "content": [
                each
                for part in content
                for each in (parts[part["id"]] if part["type"] == "image" else [part])
            ],
        }

    return replace(prompt, messages=[filled(message) for message in prompt.messages])


async def _parts_of(storage: Storage | None, thread: Thread, image: FileRef) -> list[Json]:
    try:
        views = (
            await storage.views(image, user_id=thread.user_id, pages=scans_shown(image)) if storage else []
        )
    except FileRefused:
        views = []
    parts: list[Json] = []
    for view in views:
        if view.caption:
            parts.append({"type": "text", "text": f"[Image {image.id}: {view.caption}]"})
        parts.append({"type": "image_url", "image_url": {"url": view.url}})
    return parts or [{"type": "text", "text": "[This image is lost or cannot be read. Tell the user so.]"}]

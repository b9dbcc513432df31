"""The parts of a user's message."""

import base64
import io

from PIL import Image


def inline(data, mime_type="image/jpeg", kind="image"):
    return {
        "type": kind,
        "source": {"type": "data", "value": base64.b64encode(data).decode(), "mimeType": mime_type},
    }


def named(how, value, kind="image"):
    return {"type": kind, "source": {"type": how, "value": value}}


def words(text):
    return {"type": "text", "text": text}


def seen_by(request):
    parts = [
        part
        for message in request.messages
        if isinstance(message.get("content"), list)
        for part in message["content"]
    ]
    urls = [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]
    return [Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))) for url in urls]

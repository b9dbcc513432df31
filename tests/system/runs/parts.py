"""The parts of a user's message."""

import base64


def inline(data, mime_type="image/jpeg", kind="image"):
    return {
        "type": kind,
        "source": {"type": "data", "value": base64.b64encode(data).decode(), "mimeType": mime_type},
    }


def named(how, value, kind="image"):
    return {"type": kind, "source": {"type": how, "value": value}}


def words(text):
    return {"type": "text", "text": text}

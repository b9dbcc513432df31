"""Another system's side of Standard Webhooks, through the standard's own library."""

import json
import uuid
from datetime import UTC, datetime

from standardwebhooks import Webhook

SECRET = "whsec_T25seSB0aGVzZSB0ZXN0cyBrbm93IHRoaXMgb25lLg=="


def signed(payload, id=None, *, secret=SECRET, at=None):
    """The `content` and `headers` of a request."""
    body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    id, at = id or uuid.uuid4().hex, at or datetime.now(UTC)
    headers = {
        "webhook-id": id,
        "webhook-timestamp": str(int(at.timestamp())),
        "webhook-signature": Webhook(secret).sign(id, at, body),
    }
    return {"content": body, "headers": headers}

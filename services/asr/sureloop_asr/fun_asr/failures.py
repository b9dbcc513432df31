"""What a failure of DashScope's means: whether to try again, what to log, and what to tell the user.

DashScope is sent samples that we have already decoded, so only their content can be the audio's fault.
"""

import json
import logging
import re

from sureloop_asr.engine import failed
from sureloop_platform.http.problems import Problem

logger = logging.getLogger(__name__)

# What only the operator can mend, by a pattern for the start of "code: message". The first match counts.
_LASTING = {
    r"Arrearage|\w+BillOverdue": "The DashScope account has an unpaid bill. Top it up.",
    r"AllocationQuota\.FreeTierOnly|BudgetLimitExceeded|Throttling\.AllocationQuota: Free": (
        "The DashScope account has used up its free quota or its budget. Allow it to spend more."
    ),
    r"(\w+\.)?AccessDenied|CommodityNotPurchased|HTTP 403": (
        "The DashScope account or its workspace may not use this model. Activate it in Model Studio."
    ),
    r"InvalidApiKey|HTTP 401": (
        "DashScope refused the key. Check DASHSCOPE_API_KEY, and that SURELOOP_ASR_BASE_URL "
        "names the key's region."
    ),
    r"ModelNotFound|Model\.NotExist": (
        "DashScope has no such speech model in this region. Check SURELOOP_ASR_MODEL."
    ),
    r"InvalidParameter|BadRequest|Unsupported|CLIENT_ERROR(?!: request timeout)": (
        "DashScope refused the request. Check that SURELOOP_ASR_MODEL is a real-time recognition model."
    ),
    r"HTTP (?!408|429|5)": "That address does not answer as DashScope does. Check SURELOOP_ASR_BASE_URL.",
}
# Whatever is not known to last may pass: DashScope has many codes for faults of its own, and adds more.
_PASSING = {
    r"Throttling|HTTP 429": "DashScope is limiting this account's requests.",
    r"\w*Timeout(Error|Exception)": "DashScope did not answer in time.",
    r"\w*Connection\w*": "The connection to DashScope failed.",
}


def explain(error: Exception) -> Problem:
    """The cause may describe the account, and a user could do nothing about it, so only the log has it."""
    cause = _cause(error)
    if re.match(r"DataInspectionFailed", cause):
        logger.warning("DashScope's content filter refused some audio. %s", cause)
        return Problem(422, "speech_failed", "The speech provider's content filter refused this audio.")
    if advice := _look_up(_LASTING, cause):
        logger.error("%s %s", advice, cause)
        return failed(
            "Speech recognition is out of service, through no fault of your audio. Type instead for now."
        )
    logger.warning("%s %s", _look_up(_PASSING, cause) or "DashScope failed.", cause)
    return failed("Speech recognition failed for the moment. Try again shortly.", passing=True)


def _look_up(meanings: dict[str, str], cause: str) -> str | None:
    return next((meaning for pattern, meaning in meanings.items() if re.match(pattern, cause)), None)


def _cause(error: Exception) -> str:
    """DashScope's error code, or else the nearest thing to one, and then its message."""
    code, message = getattr(error, "code", None), str(error)
    if code:
        # This is a `task-failed`, whose status is 200 whatever went wrong.
        message = f"{getattr(error, 'message', '')} (request {getattr(error, 'request_id', None)})"
    elif hasattr(error, "resp_body"):
        # This is a refused handshake. Its status says too little: an unpaid bill may be a 400 or a 429.
        try:
            body = json.loads(error.resp_body)
            code, message = body["code"], body.get("message", "")
        except (ValueError, TypeError, KeyError):
            code = f"HTTP {getattr(error, 'status_code', None)}"
    return f"{code or type(error).__name__}: {message}"[:500]

"""Every failure as a sentence for a person."""

from sureloop import ClientError

_ADVICE = {
    "unreachable": "Start it with `sureloop dev`, or give its address with --url.",
    "not_sureloop": "Check --url.",
    "connection_lost": "Try again.",
}


class ChatError(Exception):
    pass


def explained(error: ChatError | ClientError) -> str:
    if isinstance(error, ChatError):
        return str(error)
    if error.in_doubt and error.thread:
        return f"{error.detail} The run may go on: reopen the thread to see its outcome."
    if error.status == 401:
        return f"{error}\nGive a token with --token or SURELOOP_TOKEN. `sureloop token USER` makes one."
    return f"{error.detail} {_ADVICE[error.code]}" if error.code in _ADVICE else str(error)

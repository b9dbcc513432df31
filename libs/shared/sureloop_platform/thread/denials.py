"""What a model is told when a person says no. A recording reads the decision back from these words."""

from sureloop.protocol.values import Outcome

BY_USER = "The user declined this call, so it was not run."
BY_APPROVER = "An approver declined this call, so it was not run."
NO_ANSWER = "The user did not answer the question."
REASON = " Their reason: "


def denied(words: str, reason: str | None = None) -> Outcome:
    return Outcome.failure("denied", words + (REASON + reason if reason else ""))

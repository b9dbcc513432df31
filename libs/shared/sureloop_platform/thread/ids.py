"""The ids that others may choose for threads, runs and messages."""

import re

MAX_ID_CHARACTERS = 200


def fits_a_path(id_: str) -> bool:
    """The platform's hidden threads have a slash in their ids, so this also keeps callers out of those."""
    return not re.search(r"[/\x00-\x1f\x7f]", id_) and id_ not in (".", "..")

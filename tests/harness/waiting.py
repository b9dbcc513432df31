import time


def until(condition, seconds=60, what=None):
    """Return the condition's first true value. The limit is only there to turn a hang into a failure."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Still waiting after {seconds} s for {what or condition}")
        time.sleep(0.02)
    return value

"""What is fast and disposable: live streams, the history cache and rate limits."""

from sureloop_platform.live.port import Live
from sureloop_platform.settings import Settings


def create_live(settings: Settings) -> Live:
    if settings.redis_url:
        from sureloop_platform.live.redis import RedisLive

        return RedisLive(settings.redis_url, settings.ca_file)
    from sureloop_platform.live.memory import MemoryLive

    return MemoryLive()

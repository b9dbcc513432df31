"""TikHub's Douyin endpoints."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Literal, TypeVar

import aiohttp

from ..ages import Bucket
from ..settings import Settings
from ..videos import Detail, Listing, Paging, Unavailable
from . import tikhub_replies as replies
from .allowance import Allowance
from .client import Client
from .errors import Answered, NotPermitted, Persisting, ShutOut, unrecognised

T = TypeVar("T")
Sort = Literal["general", "likes", "newest"]

DETAILS_AT_ONCE = 10
_SORT_TYPES: dict[Sort, str] = {"general": "0", "likes": "1", "newest": "2"}
_VIDEOS_ONLY, _HOTTEST, _BY_AGE = "1", 1, 3


class TikHub:
    def __init__(self, session: aiohttp.ClientSession, settings: Settings) -> None:
        self._has_key = settings.tikhub_api_key is not None
        self._base = f"{settings.tikhub_base_url.rstrip('/')}/api/v1/douyin/"
        self._client = Client("TikHub", session, settings.tikhub_api_key, settings, billed=True)

    async def search(self, allowance: Allowance, keyword: str, sort: Sort, paging: Paging) -> Listing:
        cursor = paging.cursor or "0"
        body = {
            "keyword": keyword,
            "cursor": int(cursor) if cursor.isdecimal() else cursor,
            "search_id": paging.search_id,
            "backtrace": paging.backtrace,
            "sort_type": _SORT_TYPES[sort],
            "content_type": _VIDEOS_ONLY,
        }
        return await self._call(allowance, "search/fetch_video_search_v2", replies.search, json=body)

    async def posts(self, allowance: Allowance, sec_uid: str, paging: Paging) -> Listing:
        params = {
            "sec_user_id": sec_uid,
            "max_cursor": paging.cursor or 0,
            "count": 20,
            "sort_type": _HOTTEST,
        }
        return await self._call(allowance, "app/v3/fetch_user_post_videos", replies.posts, params=params)

    async def detail(self, allowance: Allowance, aweme_id: str) -> Detail | Unavailable:
        """Where the app's endpoint comes back empty, TikHub's specification says to ask the Web's."""
        found = await self._detail_from("app/v3", allowance, aweme_id)
        if found in (None, replies.RESTRICTED):
            # If the Web's will never tell, the app's word stands. An outage leaves the question open.
            with suppress(Answered, Persisting, NotPermitted):
                found = await self._detail_from("web", allowance, aweme_id) or found
        if found is None:
            raise Answered("TikHub has no details of the video, and gives no reason.")
        return found

    async def details(self, allowance: Allowance, aweme_ids: Sequence[str]) -> dict[str, Detail]:
        """Those that it has, for the price of one call."""
        path = "app/v3/fetch_multi_video"
        found = await self._call(allowance, path, replies.details, json=aweme_ids, hurried=True)
        return {detail.video.aweme_id: detail for detail in found if detail.video.aweme_id in aweme_ids}

    async def content_portrait(self, allowance: Allowance, aweme_id: str) -> list[Bucket]:
        path, params = "billboard/fetch_hot_user_portrait_list", {"aweme_id": aweme_id, "option": _BY_AGE}
        return await self._call(allowance, path, replies.portrait, params=params)

    async def account_portrait(self, allowance: Allowance, sec_uid: str) -> list[Bucket]:
        path, params = (
            "billboard/fetch_hot_account_fans_portrait_list",
            {"sec_uid": sec_uid, "option": _BY_AGE},
        )
        return await self._call(allowance, path, replies.portrait, params=params)

    async def _detail_from(
        self, api: str, allowance: Allowance, aweme_id: str
    ) -> Detail | Unavailable | None:
        params = {"aweme_id": aweme_id}
        found = await self._call(allowance, f"{api}/fetch_one_video", replies.detail, params=params)
        if isinstance(found, Detail) and found.video.aweme_id != aweme_id:
            raise unrecognised("TikHub", "another video's details")
        return found

    async def _call(self, allowance: Allowance, path: str, read: Callable[[Any], T], **options: Any) -> T:
        if not self._has_key:
            raise ShutOut("TikHub is not set up: the operator has not set TIKHUB_API_KEY.")
        method = "POST" if "json" in options else "GET"
        envelope = await self._client.request(allowance, method, self._base + path, **options)
        try:
            return read(replies.opened(envelope))
        except (ValueError, TypeError, LookupError, AttributeError):
            raise unrecognised("TikHub", f"its reply to {path}") from None

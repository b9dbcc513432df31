"""Reading TikHub's replies. A shape that we do not know raises."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, TypeVar

from ..ages import Bucket, has_data
from ..videos import Detail, Listing, Paging, Unavailable, Video, storable
from .errors import ProviderError

T = TypeVar("T")

_VIDEO_CARD = 1
# This may mean no more than that the app's endpoint may not show it outside China.
RESTRICTED = Unavailable("The video is deleted or restricted.")
_FILTERED = {
    "5": Unavailable("The video is private."),
    "8": RESTRICTED,
    "10": Unavailable("The video is only partly visible."),
}
_MAX_URL = 4000
_MAX_TOKEN = 16_000


def opened(envelope: Any) -> Any:
    _require(envelope["code"] == 200)
    return envelope.get("data") or {}


def search(data: Any) -> Listing:
    _require_listing(data, "business_data", "business_config", "has_more")
    cards = list(filter(None, data.get("business_data") or ()))
    video_cards = [card for card in cards if card.get("type") == _VIDEO_CARD]
    config = data.get("business_config") or {}
    # Real replies nest the paging state, while the provider's specification has it at the top.
    state = data | _filled(config) | _filled(config.get("next_page") or {})
    paging = Paging(
        _cursor(state.get("cursor")), _token(state.get("search_id")), _token(state.get("backtrace"))
    )
    videos = _readable(video_cards, lambda card: _video(card["data"]["aweme_info"]))
    return Listing(videos, _has_more(state), paging, other_cards=len(cards) - len(video_cards))


def posts(data: Any) -> Listing:
    _require_listing(data, "aweme_list", "has_more")
    videos = _readable(data.get("aweme_list") or (), _video)
    return Listing(videos, _has_more(data), Paging(_cursor(data.get("max_cursor"))))


def detail(data: Any) -> Detail | Unavailable | None:
    """None if the reply is empty, and gives no reason that we know."""
    _require_any(data, "aweme_detail", "filter_list", "status_code")
    if data.get("aweme_detail"):
        return _detail(data["aweme_detail"])
    reason = data["filter_list"][0].get("reason") if data.get("filter_list") else 0
    return _FILTERED.get(str(reason))


def details(data: Any) -> list[Detail]:
    _require_any(data, "aweme_details", "filter_list")
    return _readable(data.get("aweme_details") or (), _detail)


def portrait(data: Any) -> list[Bucket]:
    """A second envelope, then shares and TGIs in lists whose orders differ."""
    _require(not data or data["code"] == 0)
    _require_any(inner := data.get("data") or {}, "portrait")
    shares, tgis = (_by_name(inner.get(part) or {}) for part in ("portrait", "portrait_tgi"))
    buckets = [Bucket(label=name, share=share or 0, tgi=tgis.get(name)) for name, share in shares.items()]
    return buckets if has_data(buckets) else []


def _by_name(part: Any) -> dict[str, Any]:
    _require_any(part, "portrait_data")
    return {item["name"]: item["value"] for item in part.get("portrait_data") or ()}


def _video(aweme: Any) -> Video:
    author, counts = aweme.get("author") or {}, aweme.get("statistics") or {}
    tags = [
        *(tag.get("cha_name") for tag in aweme.get("cha_list") or ()),
        *(mark.get("hashtag_name") for mark in aweme.get("text_extra") or ()),
    ]
    _require(isinstance(aweme["aweme_id"], str | int))
    return Video(
        aweme_id=str(aweme["aweme_id"]),
        caption=_text(aweme.get("desc")),
        author=_text(author.get("nickname")),
        sec_uid=author.get("sec_uid") or "",
        tags=[_text(tag) for tag in tags],
        share_count=counts.get("share_count"),
        like_count=counts.get("digg_count"),
    )


def _detail(aweme: Any) -> Detail:
    addresses = ((aweme.get("video") or {}).get("play_addr") or {}).get("url_list") or ()
    usable = (url for url in addresses if url.startswith(("https://", "http://")) and len(url) <= _MAX_URL)
    return Detail(_video(aweme), storable(next(usable, ""), _MAX_URL))


def _readable(items: Iterable[Any], read: Callable[[Any], T]) -> list[T]:
    """One odd item does not cost the page. A page of nothing else is not an empty page."""
    found, count = [], 0
    for item in filter(None, items):
        count += 1
        with suppress(ValueError, TypeError, LookupError, AttributeError):
            found.append(read(item))
    _require(bool(found) or not count)
    return found


def _has_more(state: Any) -> bool:
    return state.get("has_more") in (1, "1")


def _cursor(value: Any) -> str:
    _require(len(text := _token(value)) <= 200)
    return text


def _token(value: Any) -> str:
    _require(isinstance(value, str | int | None) and len(str(value)) <= _MAX_TOKEN)
    return "" if value is None else storable(str(value), _MAX_TOKEN)


def _text(value: Any) -> str:
    return storable(str(value or ""), _MAX_TOKEN)


def _filled(fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _require_listing(data: Any, items: str, *paging: str) -> None:
    """TikHub answers 200 even when Douyin gave it nothing, an error, or a demand to prove it is human."""
    challenged = (data.get("search_nil_info") or {}).get("search_nil_type") == "verify_check"
    if not data.get(items) and (not data or data.get("status_code") or challenged):
        raise ProviderError("TikHub got no list from Douyin, so this search failed. Call again.")
    _require_any(data, items, *paging)


def _require_any(data: Any, *keys: str) -> None:
    _require(isinstance(data, dict) and (not data or any(key in data for key in keys)))


def _require(holds: bool) -> None:
    if not holds:
        raise ValueError("not a shape that we know")

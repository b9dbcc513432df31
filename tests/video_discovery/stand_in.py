"""A loopback TikHub, built from the shapes that it documents, and an internal search beside it."""

import asyncio
import threading
from collections import defaultdict
from dataclasses import dataclass

from aiohttp import web

KEY = "tikhub-key-9f8e7d6c5b4a"
TOPIC = "个人养老金税收优惠"
SEARCH, POSTS = "fetch_video_search_v2", "fetch_user_post_videos"
DETAIL, DETAILS, WEB_DETAIL = "fetch_one_video", "fetch_multi_video", "fetch_one_video_from_the_web"
CONTENT, ACCOUNT = "fetch_hot_user_portrait_list", "fetch_hot_account_fans_portrait_list"
ROUTES = {
    SEARCH: ("POST", f"search/{SEARCH}"),
    POSTS: ("GET", f"app/v3/{POSTS}"),
    DETAIL: ("GET", f"app/v3/{DETAIL}"),
    DETAILS: ("POST", f"app/v3/{DETAILS}"),
    WEB_DETAIL: ("GET", f"web/{DETAIL}"),
    CONTENT: ("GET", f"billboard/{CONTENT}"),
    ACCOUNT: ("GET", f"billboard/{ACCOUNT}"),
}


def vid(number):
    return str(7300000000000000000 + number)


def vids(*numbers):
    return [vid(number) for number in numbers]


def aweme(number, caption="养老金", author="older", shares=5000, tags=("个人养老金",)):
    return {
        "aweme_id": vid(number),
        "desc": caption,
        "create_time": 1760000000,
        "author": {"nickname": f"作者{author}", "sec_uid": f"MS4w-{author}"},
        "statistics": {"share_count": shares, "digg_count": 9000, "play_count": 0},
        "video": {"play_addr": {"url_list": [f"https://video.invalid/{number}.mp4"]}},
        "cha_list": [{"cha_name": tag} for tag in tags[:1]] or None,
        "text_extra": [{"hashtag_name": tag} for tag in tags] + [{"user_id": "1"}],
    }


def portrait(share, tgi):
    shares = {"18-23": 0.05, "24-30": 0.1, "31-40": round(0.65 - share, 4), "41-50": 0.2, "50-": share}
    tgis = {"50-": tgi, "41-50": 130.0, "18-23": 40.0, "31-40": 110.0, "24-30": 70.0}
    parts = {"portrait": shares, "portrait_tgi": tgis}
    data = {
        part: {"portrait_data": [{"name": name, "value": value} for name, value in values.items()]}
        for part, values in parts.items()
    }
    return {"code": 0, "data": data}


@dataclass
class Fault:
    status: int
    message: str = "Something went wrong."
    headers: dict | None = None


@dataclass
class Data:
    """A success that holds exactly this."""

    data: object


class StandIn:
    def __init__(self):
        self.reset()

    def reset(self):
        self.requests = []
        # What an endpoint does in place of its work: first the queue, then for ever. Text is sent as a 200.
        self.once, self.always = defaultdict(list), {}
        # Requests to a closed endpoint wait until it is opened, apart from its first few.
        self.closed, self.let_through = set(), 0
        self.waiting = self.most_waiting = 0
        self.videos = {
            video["aweme_id"]: video
            for video in (
                aweme(1, "个人养老金每年最多省税5400元 😀", shares=52000, tags=("个人养老金", "退休")),
                aweme(2, '=HYPERLINK("https://x.invalid","养老金抵税怎么算")', "hot", 18000),
                aweme(3, "90后要不要开个人养老金账户", "young", 30000),
                aweme(4, "养老金开户流程", shares=120),
                aweme(5, "广场舞教学", "dancer", 88000, ("广场舞",)),
                aweme(6, "个人养老金领取时交3%的税", "unknown", 7000),
                aweme(7, "退休前五年这样缴最划算", shares=9100),
                aweme(8, "养老金税优政策解读", shares=4000),
                aweme(9, "个税APP里填养老金扣除", "hot", 2600),
                aweme(10, "养老金账户能买什么", shares=300),
                aweme(11, "这笔钱别忘了退", shares=61000, tags=()),
                aweme(12, "养老金退税三步走", "hot", 1500),
            )
        }
        self.private = {vid(8): 5}
        # By keyword or author: pages that overlap, and one that promises more before an empty one.
        self.listings = {
            TOPIC: [vids(1, 2, 3, 4, 5, 6), vids(5, 6, 7, 8), []],
            "养老金抵税": [vids(2, 9), vids(9, 2), vids(1)],
            "个人养老金": [vids(10, 1)],
            "MS4w-older": [vids(1, 11), vids(7, 4)],
            "养老金退税": [vids(12), vids(12, 1)],
            "MS4w-dancer": [vids(5)],
        }
        self.content = {vid(2): portrait(0.42, 180.0)}
        self.accounts = {
            "MS4w-older": portrait(0.1963, 84.84),
            "MS4w-hot": portrait(0.6, 260.0),
            "MS4w-young": portrait(0.03, 15.0),
            "MS4w-unknown": {"code": 0, "data": {"portrait": {"portrait_data": []}}},
        }

    def asked(self, endpoint):
        return [arguments for name, arguments in self.requests if name == endpoint]

    @property
    def env(self):
        return {
            "TIKHUB_API_KEY": KEY,
            "TIKHUB_BASE_URL": self.url,
            "VIDEO_DISCOVERY_SEARCH_URL": f"{self.url}/internal",
            "VIDEO_DISCOVERY_BACKOFF_SECONDS": "0.001",
            "VIDEO_DISCOVERY_REQUESTS_PER_SECOND": "10000",
        }

    def __enter__(self):
        app = web.Application()
        for name, (method, path) in ROUTES.items():
            app.router.add_route(method, f"/api/v1/douyin/{path}", self._handle, name=name)
        app.router.add_post("/internal", self._internal)
        self._loop, self._runner = asyncio.new_event_loop(), web.AppRunner(app, handler_cancellation=True)
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._await(self._runner.setup())
        self._await(web.TCPSite(self._runner, "127.0.0.1", 0).start())
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    def __exit__(self, *_):
        self.closed.clear()
        self._await(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _await(self, coroutine):
        asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _handle(self, request):
        name = request.match_info.route.name
        arguments = await request.json() if request.method == "POST" else dict(request.query)
        self.requests.append((name, arguments))
        held = len(self.asked(name)) > self.let_through
        self.waiting += 1
        self.most_waiting = max(self.most_waiting, self.waiting)
        try:
            while held and name in self.closed:  # noqa: ASYNC110
                await asyncio.sleep(0.005)
        finally:
            self.waiting -= 1
        reply = self.once[name].pop(0) if self.once[name] else self.always.get(name)
        if request.headers.get("Authorization") != f"Bearer {KEY}":
            reply = Fault(401)
        reply = reply or getattr(self, name)(arguments)
        if isinstance(reply, str):
            return web.Response(text=reply)
        if isinstance(reply, Fault):
            detail = {"code": reply.status, "message": reply.message, "headers": dict(request.headers)}
            return web.json_response({"detail": detail}, status=reply.status, headers=reply.headers)
        envelope = {
            "code": 200,
            "request_id": "r",
            "message": "ok",
            "router": request.path,
            "params": arguments,
        }
        return web.json_response(envelope | {"data": reply.data})

    def _page(self, query, cursor):
        """Cursors are not round numbers, so that a client which computes them fails."""
        pages, index = self.listings.get(query, [[]]), {0: 0, 7: 1, 19: 2, 23: 3}[int(cursor or 0)]
        return [self.videos[key] for key in pages[index]], int(index + 1 < len(pages)), (7, 19, 23, 31)[index]

    def fetch_video_search_v2(self, body):
        carried = (body["search_id"], body["backtrace"])
        expected = ("sid", f"trace{body['cursor']}") if body["cursor"] else ("", "")
        typed = isinstance(body["cursor"], int) and body["sort_type"] in "012" and body["content_type"] == "1"
        if carried != expected or not typed:
            return Fault(422)
        videos, has_more, cursor = self._page(body["keyword"], body["cursor"])
        cards = [{"type": 1, "data": {"aweme_info": video}} for video in videos]
        config = {
            "has_more": has_more,
            "backtrace": f"trace{cursor}",
            "next_page": {"cursor": cursor, "search_id": "sid"},
        }
        return Data({"business_data": [{"type": 66668, "data": {}}, *cards], "business_config": config})

    def fetch_user_post_videos(self, query):
        if query["sort_type"] != "1" or int(query["count"]) > 20:
            return Fault(422)
        videos, has_more, cursor = self._page(query["sec_user_id"], query["max_cursor"])
        return Data({"aweme_list": videos or None, "has_more": has_more, "max_cursor": cursor})

    def fetch_one_video(self, query):
        if reason := self.private.get(query["aweme_id"]):
            return Data({"aweme_detail": None, "filter_list": [{"reason": reason}]})
        return Data({"aweme_detail": self.videos[query["aweme_id"]]})

    def fetch_one_video_from_the_web(self, query):
        return Data({"status_code": 0, "aweme_detail": self.videos[query["aweme_id"]]})

    def fetch_multi_video(self, ids):
        if not isinstance(ids, list) or len(ids) > 10:
            return Fault(422)
        return Data({"aweme_details": [self.videos[key] for key in ids if key not in self.private]})

    def fetch_hot_user_portrait_list(self, query):
        return Data(self.content.get(query["aweme_id"])) if query["option"] == "3" else Fault(422)

    def fetch_hot_account_fans_portrait_list(self, query):
        return Data(self.accounts.get(query["sec_uid"])) if query["option"] == "3" else Fault(422)

    async def _internal(self, request):
        body = await request.json()
        self.requests.append(("internal", body | {"authorization": request.headers.get("Authorization")}))
        videos, has_more, cursor = self._page(body["keyword"], body["cursor"])
        listed = [
            {
                "aweme_id": video["aweme_id"],
                "caption": video["desc"],
                "author": video["author"]["nickname"],
                "sec_uid": video["author"]["sec_uid"],
                "share_count": video["statistics"]["share_count"],
            }
            for video in videos
        ]
        return web.json_response({"videos": listed, "has_more": bool(has_more), "next_cursor": str(cursor)})

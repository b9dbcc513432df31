"""Chinese time words. The patterns are in simplified characters; `SIMPLIFIED` converts to those."""

import re
from zoneinfo import ZoneInfo

from . import phrase as p
from .phrase import Amount, Clock, Phrase, Rule

WEEKDAYS = "一二三四五六日"
SIMPLIFIED = str.maketrans(
    "後點鐘週禮這個兩號時間從現來過內續長遲鍾頭裡裏於約會開兒為舊準",
    "后点钟周礼这个两号时间从现来过内续长迟钟头里里于约会开儿为旧准",
)

_DIGITS = {char: value for value, char in enumerate("零一二三四五六七八九")} | {"〇": 0, "两": 2}
_DAYS = {"今": 0, "明": 1, "后": 2, "大后": 3, "大大后": 4, "昨": -1, "前": -2, "大前": -3}
_YEARS = {"今": 0, "明": 1, "后": 2, "去": -1, "前": -2}
_STEPS = {"这": 0, "本": 0, "下": 1, "下下": 2, "上": -1, "上上": -2}
_UNITS = {
    "分钟": p.MINUTE,
    "刻钟": p.MINUTE * 15,
    "小时": p.HOUR,
    "钟头": p.HOUR,
    "天": p.DAY,
    "周": p.WEEK,
    "星期": p.WEEK,
    "礼拜": p.WEEK,
    "月": p.MONTH,
    "年": p.YEAR,
}

_ONE = "[一二三四五六七八九]"
_NUMBER = rf"(?:\d\d?|{_ONE}?十{_ONE}?|零?{_ONE}|[零〇两])"
_END = r"(?![\d零一二三四五六七八九十])"  # so that a pattern cannot match half of a number
_STEP = "(这|本|下下?|上上?)一?个?"
_WEEK = "(?:周|星期|礼拜)"
_WEEKDAY = r"([一二三四五六日天]|[1-7](?![\d:]))(?![点月号])"
_HOUR = f"({_NUMBER}) ?[点时]钟?"
_NOT_A_LENGTH = "(?! ?(?:个|小时|钟|分钟|刻钟))"
# Without 个, "三月" is March and not three months.
_TERM = (
    rf"(\d{{1,3}}(?:\.\d\d?)?|{_NUMBER}|半) ?个?(半)?(分钟|刻钟|小时|钟头|天|周|星期|礼拜|(?<=[个半])月|年)"
)
_AMOUNT = rf"(?P<amount>{_TERM}(?:零?{_TERM})?)"


def _number(text: str) -> int:
    if text.isdecimal():
        return int(text)
    if "十" in text:
        tens, _, ones = text.partition("十")
        return _DIGITS.get(tens, 1) * 10 + _DIGITS.get(ones, 0)
    return int("".join(str(_DIGITS[char]) for char in text))


def _amount(match: re.Match[str]) -> Amount:
    total = Amount()
    for count, half, unit in re.findall(_TERM, match["amount"]):
        times = 0.5 if count == "半" else float(count) if count[0].isdecimal() else _number(count)
        total += _UNITS[unit] * (times + (0.5 if half else 0))
    return total


def _weekday(char: str) -> int:
    return int(char) - 1 if char.isdecimal() else WEEKDAYS.index(char.replace("天", "日"))


def _clock(hour: str, minutes: str = "零", sign: int = 1) -> Phrase:
    minute = {"半": 30, "一刻": 15, "1刻": 15, "三刻": 45, "3刻": 45}.get(minutes) or _number(minutes)
    return Phrase(clock=Clock(_number(hour), sign * minute))


RULES: list[Rule] = [
    # Days
    ("(今|明|昨|大{0,2}后|大?前)(?:天|日|儿个?)", lambda m: Phrase(days_ahead=_DAYS[m[1]])),
    ("(今|明|昨|后|前)(?=[早晚晨夜])", lambda m: Phrase(days_ahead=_DAYS[m[1]])),
    (f"{_WEEK}{_WEEKDAY}", lambda m: Phrase(weekday=_weekday(m[1]))),
    (f"{_STEP}{_WEEK}{_WEEKDAY}", lambda m: Phrase(weeks_ahead=_STEPS[m[1]], weekday=_weekday(m[2]))),
    (r"(\d{4}|[二一][〇零九][〇零一二三四五六七八九]{2}) ?年", lambda m: Phrase(year=_number(m[1]))),
    (f"({_NUMBER}) ?月份?", lambda m: Phrase(month=_number(m[1]))),
    (f"({_NUMBER}) ?[日号]", lambda m: Phrase(day=_number(m[1]))),
    (f"(?<=月)({_NUMBER}){_END}(?! ?[点时:])", lambda m: Phrase(day=_number(m[1]))),
    (
        r"(?<![\d.])(?:\d\d|[零〇][一二三四五六七八九]) ?年(?:[之以]?[前后内])?",
        p.refuse("Two digits could name a year or count years. Give the year in full, as in 2007年."),
    ),
    # Longer periods
    (f"{_STEP}{_WEEK}", lambda m: Phrase(weeks_ahead=_STEPS[m[1]])),
    (f"(?:{_STEP})?周?周末", lambda m: Phrase(weeks_ahead=_STEPS[m[1] or "这"], weekend=True)),
    (f"{_STEP}月", lambda m: Phrase(months_ahead=_STEPS[m[1]])),
    ("(今|明|后|去|前)年", lambda m: Phrase(years_ahead=_YEARS[m[1]])),
    (f"(?:未来|接下来|今后)的?{_AMOUNT}(?:之?内)?", lambda m: Phrase(reach=_amount(m))),
    (f"{_AMOUNT}[之以]?内", lambda m: Phrase(reach=_amount(m))),
    (f"过去的?{_AMOUNT}", lambda m: Phrase(reach=_amount(m) * -1)),
    ("未来|接下来|今后|近期|最近", Phrase(endless="upcoming")),
    ("全部|所有", Phrase(endless="all")),
    # Times of day
    (f"{_HOUR}整?", lambda m: _clock(m[1])),
    (f"{_HOUR}(半|[一三13]刻){_NOT_A_LENGTH}", lambda m: _clock(m[1], m[2])),
    (f"{_HOUR}过? ?({_NUMBER}){_END}{_NOT_A_LENGTH} ?分?", lambda m: _clock(m[1], m[2])),
    (f"{_HOUR}差(一刻|{_NUMBER})分?", lambda m: _clock(m[1], m[2], -1)),
    (f"差(一刻|{_NUMBER}(?=分))分?{_HOUR}", lambda m: _clock(m[2], m[1], -1)),
    (f"({_NUMBER})(?=[到至~-]{_NUMBER}[点时])", lambda m: _clock(m[1])),
    ("凌晨", Phrase(parts=(p.SMALL_HOURS,))),
    ("上午|早上|早晨|清晨|一?早|晨", Phrase(parts=(p.MORNING,))),
    ("中午|正午", Phrase(parts=(p.NOON,))),
    ("下午|午后", Phrase(parts=(p.AFTERNOON,))),
    ("傍晚", Phrase(parts=(p.EVENING,))),
    ("晚上|晚间|夜里|夜间|夜晚|深夜|晚|夜", Phrase(parts=(p.NIGHT,))),
    ("午夜|半夜", Phrase(parts=(p.MIDNIGHT,))),
    ("北京时间", lambda _: Phrase(zone=ZoneInfo("Asia/Shanghai"))),
    # Amounts
    ("现在|马上", Phrase(from_now=Amount())),
    (f"再?过{_AMOUNT}", lambda m: Phrase(from_now=_amount(m))),
    (f"{_AMOUNT}[之以]?后", lambda m: Phrase(from_now=_amount(m))),
    (f"{_AMOUNT}[之以]?前", lambda m: Phrase(from_now=_amount(m) * -1)),
    (f"(?:推迟|延后|推后|延迟){_AMOUNT}", lambda m: Phrase(moved_by=_amount(m))),
    (f"提[前早]{_AMOUNT}", lambda m: Phrase(moved_by=_amount(m) * -1)),
    (f"(?:持续|时长|为期|开|共){_AMOUNT}", lambda m: Phrase(length=_amount(m))),
    (_AMOUNT, lambda m: p.bare_length(m, _amount(m))),
    # The rest
    ("到|至", "to"),
    ("直到", "until"),
    ("从|自", "from"),
    ("自从", "since"),
    ("以来|至今", "so far"),
    ("开始|起", "onward"),
    ("结束|为止", "ending"),
    ("的|在|于|左右|大约|大概|准时|之间|同一时间", p.FILLER),
    ("每", p.REPEATS),
    # Left to the rules above, these would be read as one o'clock.
    ("[早晚]一?点儿?$", p.refuse("It does not say by how much. Ask the user for the time.")),
]

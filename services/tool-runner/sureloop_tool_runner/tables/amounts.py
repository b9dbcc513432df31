"""The number in one cell. `1.250` is two numbers, until something says which mark is the decimal one."""

import re
from dataclasses import dataclass

from .locales import Mark

_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_PLAIN = _FULL_WIDTH | str.maketrans("\u2212\u2013\uffe5\u2019\xa0\u2009\u202f", "--¥'   ")

_SAME = {"元": "¥", "rmb": "¥", "cny": "¥", "eur": "€", "usd": "$", "us$": "$", "gbp": "£", "lbs": "lb"}
_MONEY = "$ € £ ¥ ₹ ₩ ₽ ₺ ₫ R$ HK$ CHF JPY CAD AUD kr zł Kč 円"
# Only known units, since the letters of `12A` or `7 Eleven` are part of a name.
_MEASURES = (
    "% ‰ k kg g mg t lb oz km m cm mm mi ft m² km/h mph L l ml h min ms day days pcs W kW kWh MB GB TB °C °F "
    "kcal 万 万元 亿 亿元 个 件 斤 公斤 千克 克 吨 米 公里 厘米 升 毫升 人 天 小时 分钟 次 台 箱 岁"
)
CURRENCIES = frozenset(_MONEY.split())
_UNITS = {unit.lower() if len(unit) > 1 else unit: unit for unit in f"{_MONEY} {_MEASURES}".split()} | _SAME

_AMOUNT = re.compile(
    r"""
    (?P<sign>[-+]?) (?P<before>[^-+\d\s.,]{0,3}) \s? (?P<late_sign>-?)
    (?P<digits> \.\d+ | \d (?: [\d.,'\ ]* \d )? ) \s? (?P<after>\D{0,4})
    """,
    re.VERBOSE | re.ASCII,
)
_GROUPS: dict[Mark, tuple[str, str]] = {".": (",", r"| [1-9]\d? (?:,\d\d){1,5} ,\d{3}"), ",": (".", "")}
# A double holds 15 digits exactly. A longer run is an id, as is one with a leading zero.
_DIGITS: dict[Mark, re.Pattern[str]] = {
    mark: re.compile(
        rf"""
        (?P<whole> 0 | [1-9]\d{{0,14}} | (?=\.)
          | [1-9]\d{{0,2}} (?P<gap>[{group}'\ ]) \d{{3}} (?: (?P=gap) \d{{3}} ){{0,3}} {lakhs} )
        (?: [{mark}] (?P<fraction>\d+) )?
        """,
        re.VERBOSE,
    )
    for mark, (group, lakhs) in _GROUPS.items()
}
_PHONE_OR_ADDRESS = re.compile(r"\+[\d ]{7,}|(?:[12]?\d?\d)(?:\.[012]\d\d){3}")
_ACCOUNTING = re.compile(r"\((?!\d+\))(.+)\)")


@dataclass(frozen=True)
class Amount:
    values: dict[Mark, int | float]  # under each decimal mark that it can be read with
    unit: str

    @property
    def is_ambiguous(self) -> bool:
        return len(set(self.values.values())) > 1

    def value(self, mark: Mark | None) -> int | float | None:
        if self.is_ambiguous:
            return self.values[mark] if mark else None
        return next(iter(self.values.values()))


def plain(cell: str) -> str:
    return cell.translate(_PLAIN)


def read(cell: str) -> Amount | None:
    text = plain(cell)
    if loss := _ACCOUNTING.fullmatch(text):
        text = f"-{loss[1]}"
    found = _AMOUNT.fullmatch(text)
    if not found or _PHONE_OR_ADDRESS.fullmatch(text) or (found["sign"] and found["late_sign"]):
        return None
    before, after = _unit(found["before"]), _unit(found["after"])
    if (
        before is None
        or after is None
        or (before and (before not in CURRENCIES or after not in ("", before)))
    ):
        return None
    values: dict[Mark, int | float] = {}
    for mark, pattern in _DIGITS.items():
        if digits := pattern.fullmatch(found["digits"]):
            whole = found["sign"] + found["late_sign"] + re.sub(r"\D", "", digits["whole"])
            values[mark] = float(f"{whole}.{digits['fraction']}") if digits["fraction"] else int(whole)
    return Amount(values, before or after) if values else None


def _unit(text: str) -> str | None:
    return text and _UNITS.get(text.lower() if len(text) > 1 else text)

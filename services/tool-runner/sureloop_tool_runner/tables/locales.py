"""What a locale says about `1.250` and `01/02/2026`. The decimal marks are those of Unicode's CLDR."""

import re
from typing import Literal

Mark = Literal[".", ","]

_POINT = "am ar bn cy en fa fil ga gu he hi ja km kn ko ml mn mr ms mt my ne pa si sw ta te th ur yue zh"
_COMMA = (
    "af az be bg bs ca cs da de el es et eu fi fr gl hr hu hy id is it ka kk lb lo lt lv mk nb nl nn no "
    "pl pt ro ru sk sl sq sr sv tr uk uz vi"
)
# Where a language is written with the other mark.
_EXCEPTIONS = {
    "ar": "DZ LB LY MA MR TN",
    "de": "CH LI",
    "en": "AT BE CZ DE DK EE ES FI FR GE HU ID IT LT LV NL NO PL PT RO SE SI SK UA ZA",
    "es": "419 BZ CU DO GT HN MX NI PA PE PR SV US",
    "it": "CH",
    "ms": "BN ID",
}
_YEAR_FIRST = "hu ja ko lt mn yue zh"


def decimal_mark(locale: str) -> Mark | None:
    language, region = _parts(locale)
    if language not in f"{_POINT} {_COMMA}".split() or (language, region) == ("es", ""):
        return None
    return "," if (language in _COMMA.split()) != (region in _EXCEPTIONS.get(language, "").split()) else "."


def day_comes_first(locale: str) -> bool | None:
    language, region = _parts(locale)
    if region in ("US", "PH", "PR", "PA", "CA") or language == "fil":
        return False if (language, region) == ("en", "US") else None
    if language in _YEAR_FIRST.split() or (language, region) == ("en", ""):
        return None
    return True if language == "es" or decimal_mark(locale) else None


def _parts(locale: str) -> tuple[str, str]:
    language, *rest = re.split("[-_]", locale)
    return language.lower(), next((part.upper() for part in rest if len(part) in (2, 3)), "")

"""Time zones and countries, from the tzdata package so that every machine knows the same ones."""

import unicodedata
from functools import cache
from importlib.resources import files

# Large cities that name no zone, and zone names in everyday use. CST and IST each mean several zones.
_OTHER_NAMES = {
    "UTC": "utc, gmt, zulu",
    "America/Los_Angeles": "san francisco, seattle, san diego, las vegas, california, pacific, pst, pdt",
    "America/Denver": "mountain, mdt, salt lake city",
    "America/Chicago": "houston, dallas, austin, us central",
    "America/New_York": "nyc, new york city, boston, miami, atlanta, philadelphia, washington dc, "
    "eastern, est, edt",
    "America/Toronto": "montreal, ottawa",
    "America/Sao_Paulo": "rio de janeiro, brasilia",
    "Europe/London": "edinburgh, manchester, england, scotland",
    "Europe/Berlin": "munich, frankfurt, hamburg, germany, cet, cest",
    "Europe/Madrid": "barcelona",
    "Europe/Rome": "milan",
    "Europe/Zurich": "geneva",
    "Europe/Kyiv": "kiev",
    "Africa/Johannesburg": "cape town",
    "Asia/Jerusalem": "tel aviv",
    "Asia/Dubai": "abu dhabi",
    "Asia/Kolkata": "delhi, new delhi, mumbai, bangalore, bengaluru, chennai, calcutta",
    "Asia/Shanghai": "beijing, shenzhen, guangzhou, china",
    "Asia/Ho_Chi_Minh": "hanoi, saigon, ho chi minh city",
    "Asia/Tokyo": "osaka, kyoto, jst",
    "Asia/Seoul": "kst",
    "Australia/Sydney": "canberra",
    "Pacific/Auckland": "wellington",
    "Pacific/Honolulu": "hawaii",
}
_OTHER_COUNTRIES = {
    "GB": "uk, u.k, united kingdom, great britain, britain",
    "US": "us, usa, u.s, u.s.a, united states of america",
    "KR": "south korea",
    "KP": "north korea",
    "AE": "uae",
}


def plain(name: str) -> str:
    """Without case or accents, so that São Paulo finds Sao_Paulo."""
    return (
        name.lower()
        if name.isascii()
        else "".join(filter(str.isascii, unicodedata.normalize("NFKD", name))).lower()
    )


def _rows(name: str) -> list[list[str]]:
    lines = files("tzdata").joinpath(name).read_text(encoding="utf-8").splitlines()
    return [line.split("\t") for line in lines if line and not line.startswith("#")]


@cache
def countries() -> dict[str, str]:
    """ISO 3166 codes by country name."""
    names = {plain(name).replace("&", "and"): code for code, name in _rows("zoneinfo/iso3166.tab")}
    return names | {name: code for code, others in _OTHER_COUNTRIES.items() for name in others.split(", ")}


@cache
def zone_countries() -> dict[str, str]:
    return {row[2]: row[0] for row in _rows("zoneinfo/zone.tab")}


@cache
def zones() -> dict[str, str]:
    """IANA zones by their own name, by their city, and by their country where it has no other."""
    by_country: dict[str, list[str]] = {}
    for zone, code in zone_countries().items():
        by_country.setdefault(code, []).append(zone)
    found = {name: own[0] for name, code in countries().items() if len(own := by_country.get(code, [])) == 1}
    found |= {zone.rpartition("/")[2].replace("_", " ").lower(): zone for zone in zone_countries()}
    found |= {zone.lower(): zone for (zone,) in _rows("zones") if "/" in zone}
    return found | {name: zone for zone, others in _OTHER_NAMES.items() for name in others.split(", ")}


def is_place(name: str) -> bool:
    key = plain(name)
    return key in zones() or key in countries()

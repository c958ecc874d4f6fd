"""Units of measure: what they measure, and how they convert."""

from fractions import Fraction
from typing import NamedTuple

from routebus.text.words import stem, stem_set


class Unit(NamedTuple):
    """Units convert into each other when they have the same `base`."""

    dimension: str
    base: str
    size: Fraction


_TABLE = {
    ("duration", "second"): {
        "0.001": "ms millisecond", "1": "s sec second", "60": "min minute", "3600": "h hr hour",
        "86400": "day night", "604800": "week",
    },
    ("duration", "month"): {"1": "month", "12": "yr year", "120": "decade"},
    ("length", "metre"): {
        "0.001": "mm millimeter millimetre", "0.01": "cm centimeter centimetre", "1": "m meter metre",
        "1000": "km kilometer kilometre", "0.0254": "inch inches", "0.3048": "ft foot feet",
        "0.9144": "yd yard", "1609.344": "mi mile",
    },
    ("mass", "gram"): {
        "0.001": "mg milligram", "1": "g gram", "1000": "kg kilo kilogram", "453.59237": "lb pound",
        "28.349523125": "oz ounce",
    },
    ("volume", "litre"): {"0.001": "ml milliliter millilitre", "1": "l liter litre", "1000": "m³"},
    ("volume", "gallon"): {"1": "gallon"},
    ("frequency", "hertz"): {"1": "hz hertz", "1000": "khz", "1000000": "mhz", "1000000000": "ghz"},
    ("speed", "m/s"): {"1": "m/s", "5/18": "km/h kph kmh", "0.44704": "mph"},
    ("acceleration", "m/s2"): {"1": "m/s2 m/s² m/s^2"},
    ("temperature", "celsius"): {"1": "celsius"},
    ("temperature", "fahrenheit"): {"1": "fahrenheit"},
    ("temperature", "kelvin"): {"1": "kelvin"},
    # Whether a megabyte is 1,000 or 1,024 kilobytes depends on the API, so these never convert.
    ("data", "byte"): {"1": "byte"},
    ("data", "kb"): {"1": "kb kilobyte"},
    ("data", "mb"): {"1": "mb megabyte"},
    ("data", "gb"): {"1": "gb gigabyte"},
    ("data", "tb"): {"1": "tb terabyte"},
    ("money", "money"): {"1": "$ € £ ¥ ₹ dollar usd euro eur gbp yen jpy rupee inr buck", "0.01": "cent"},
    ("share", "percent"): {"1": "% percent percentage"},
}  # fmt: skip

UNITS = {
    name + plural: Unit(dimension, base, Fraction(size))
    for (dimension, base), sizes in _TABLE.items()
    for size, names in sizes.items()
    for name in names.split()
    for plural in (("", "s") if len(name) > 2 or name in ("hr", "yr", "lb", "kg") else ("",))
}

LATITUDE, LONGITUDE = (Unit(name, name, Fraction(1)) for name in ("latitude", "longitude"))
COORDINATES = {stem(unit.base): unit for unit in (LATITUDE, LONGITUDE)}

MEASURES = {
    "duration": stem_set("time duration period term timeout interval delay tenure horizon ttl"),
    "length": stem_set("distance length height width depth radius diameter altitude side wavelength"),
    "mass": stem_set("mass weight"),
    "volume": stem_set("volume capacity"),
    "frequency": stem_set("frequency"),
    "speed": stem_set("speed velocity"),
    "acceleration": stem_set("acceleration gravity"),
    "temperature": stem_set("temperature"),
    "data": stem_set("memory storage disk"),
    "share": stem_set("rate percent percentage ratio probability yield discount margin tax"),
    "money": stem_set(
        """price cost amount budget principal investment income salary revenue balance payment fee loan
        money deposit value expense profit capital debt equity"""
    ),
}
"""The words of a parameter that say which dimension it has."""

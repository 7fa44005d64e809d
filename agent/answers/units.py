"""Units of measure: their spellings, and how they convert."""

from fractions import Fraction
from typing import NamedTuple


class Unit(NamedTuple):
    dimension: str
    size: Fraction


# Each unit is its size in the dimension's base unit, then its singular spellings.
_TABLE = {
    "time": "1/1000 millisecond ms; 1 second sec s; 60 minute min; 3600 hour hr h; 86400 day; 604800 week wk",
    "calendar": "1 month; 12 year yr; 120 decade; 1200 century centuries",
    "length": "1/1000 millimeter millimetre mm; 1/100 centimeter centimetre cm; 1 meter metre m;"
    "1000 kilometer kilometre km; 0.0254 inch inches; 0.3048 foot feet ft; 0.9144 yard yd; 1609.344 mile mi",
    "mass": "1/1000 milligram mg; 1 gram g; 1000 kilogram kilo kg; 1000000 tonne;"
    "28.349523125 ounce oz; 453.59237 pound lb; 907184.74 ton",
    "volume": "1/1000 milliliter millilitre ml; 1 liter litre l; 0.2365882365 cup; 0.473176473 pint;"
    "0.946352946 quart qt; 3.785411784 gallon gal",
    "dollars": "1 $ dollar usd buck; 1/100 ¢ cent",
    "euros": "1 € euro eur",
    "sterling": "1 £ gbp",
    "yen": "1 ¥ yen",
    "rupees": "1 ₹ rupee",
    "degrees": "1 ° degree deg",
    "percent": "1 % percent pct",
}
_UNITS = {
    name: Unit(dimension, Fraction(size))
    for dimension, units in _TABLE.items()
    for size, *names in map(str.split, units.split(";"))
    for name in names
}


def find_unit(word: str) -> Unit | None:
    """The unit that a word or sign names, in the singular or plural."""
    word = word.lower()
    return _UNITS.get(word) or (_UNITS.get(word.removesuffix("s")) if len(word) > 2 else None)

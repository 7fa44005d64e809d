"""The value of one formula, with bounded work. Importing this module loads sympy.

math-verify's LaTeX parser computes as it reads (binomials, signs of powers), and only a signal can stop it.
So every operand is replaced by a fresh symbol: the parser finds the structure, and the arithmetic is done
here, with a size check before each costly operation. Variables take fixed, arbitrary values.
"""

import math
import random
import re
import threading
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any

import mpmath
import sympy
from latex2sympy2_extended import latex2sympy

from demur.answers.markup import nesting

MAX_OPERANDS = 40  # in one term
MAX_NESTING = 6  # the parser's time grows steeply with depth
MAX_BITS = 20_000
MAX_ARGUMENT = 2_000  # of a factorial, a binomial or a transcendental function
SAMPLES = 4

Value = Any  # a Fraction while exact, then an mpmath number

_LOCK = threading.Lock()  # neither the parser's tables nor an mpmath context is thread-safe
_MP = mpmath.MPContext()
_MP.dps = 100
_TOLERANCE = _MP.mpf(10) ** -80

_TRIGONOMETRY = "sin|cos|tan|cot|sec|csc|sinh|cosh|tanh"
_FUNCTIONS = {*_TRIGONOMETRY.split("|"), "asin", "acos", "atan", "exp", "log", "floor", "ceiling"}
_SYNTAX = re.compile(
    rf"\\(?:frac|sqrt|binom|cdot|times|div|[lr]floor|[lr]ceil|log|ln|exp|(?:arc)?(?:{_TRIGONOMETRY}))"
)
_GREEK = "pi|alpha|beta|gamma|delta|epsilon|theta|lambda|mu|rho|sigma|tau|phi|omega"
_OPERAND = re.compile(
    rf"\d{{1,1000}}(?:\.\d{{1,1000}})?|\.\d{{1,1000}}|(?:\\(?:{_GREEK})|[a-zA-Z])(?:_(?:\w|\{{\w+\}}))?"
)
_TOKEN = re.compile(rf"{_OPERAND.pattern}|\\[a-zA-Z]+|\S")
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (rf"(?<![\\a-zA-Z])(sqrt|pi|log|ln|exp|(?:arc)?(?:{_TRIGONOMETRY}))(?![a-zA-Z])", r"\\\1"),
        (r"\\(sin|cos|tan)\^\{-1\}", r"\\arc\1"),
        (r"(\\sqrt|\^) ?\(((?:[^()]|\([^()]*\))*)\)", r"\1{\2}"),
        (r"\\sqrt ?(\d+|[a-zA-Z]|\\pi)", r"\\sqrt{\1}"),
        (r"\^ ?(-\d+)", r"^{\1}"),
        (r"\\frac ?(\w)", r"\\frac{\1}"),
        (r"(\\frac\{[^{}]*\}) ?(\w)", r"\1{\2}"),
        (r"(?<![\w.^])(\d+) ?(\\frac\{\d+\}\{\d+\})", r"(\1+\2)"),
        (r"(?<![\d.])(\d+)\.(\d*)\\overline\{(\d{1,50})\}", r"\1.\2<\3>"),
        (r"(?<=\d) x (?=\d)", r" \\times "),
        (r"\\log_ ?(\d+)", r"\\log_{\1}"),
        (r"°", ""),
    ]
]


def values(terms: Sequence[str]) -> tuple[Value, ...] | None:
    """The sum of the terms at each sample point; None if one is unreadable, undefined or too large."""
    with _LOCK:
        total: Sequence[Value] = [Fraction(0)] * SAMPLES
        for term in terms:
            row = _values(term)
            if row is None:
                return None
            total = [_apply("Add", list(pair)) for pair in zip(total, row, strict=True)]
            if max(map(_bits, total)) > MAX_BITS:
                return None
        return tuple(total)


def close(a: Value, b: Value) -> bool:
    """Exactly equal if both are rational, and otherwise equal to 80 significant digits."""
    if isinstance(a, Fraction) and isinstance(b, Fraction):
        return a == b
    with _LOCK:
        a, b = _MP.convert(a), _MP.convert(b)
        return bool(abs(a - b) <= _TOLERANCE * max(abs(a), abs(b)))


def ratio(a: Value, b: Value) -> Value:
    with _LOCK:
        return _MP.convert(a) / _MP.convert(b)


@lru_cache(maxsize=4096)
def _values(formula: str) -> tuple[Value, ...] | None:
    try:
        tree, operands = _parse(formula)
        return tuple(
            _evaluate(tree, {name: _operand(text, sample) for name, text in operands.items()})
            for sample in range(SAMPLES)
        )
    except Exception:  # the parser reports bad syntax with a bare Exception
        return None


def _parse(formula: str) -> tuple[Any, dict[str, str]]:
    """A sympy tree over fresh symbols, and the operand that each symbol stands for."""
    for pattern, replacement in _REWRITES:
        formula = pattern.sub(replacement, formula)
    formula = re.sub(r"(?<![\d.])(\d+)\.(\d*)<(\d+)>", _recurring_decimal, formula)
    if re.search(r"\d \d|!!|\d_", formula):
        raise ValueError("digit groups, double factorials and number bases are not read")
    operands: dict[str, str] = {}
    skeleton = []
    for token in _TOKEN.findall(formula):
        if _OPERAND.fullmatch(token):
            name = f"v{len(operands)}"
            operands[name] = token
            skeleton.append(rf"\variable{{{name}}}")
        elif token in "+-*/^_!|()[]{}" or _SYNTAX.fullmatch(token):
            skeleton.append(token)
        else:
            raise ValueError(f"unknown notation: {token}")
    unbracketed = len(re.findall(r"[|^]|\\(?:arc|sin|cos|tan|cot|sec|csc|log|ln|exp)", formula))
    too_deep = nesting(formula) > MAX_NESTING or formula.count("|") > 8 or unbracketed > 30
    if too_deep or len(operands) > MAX_OPERANDS or len(skeleton) > 4 * MAX_OPERANDS:
        raise OverflowError("too large to parse promptly")
    return _tree(" ".join(skeleton)), operands


@lru_cache(maxsize=1024)
def _tree(skeleton: str) -> Any:
    symbols = {name: sympy.Symbol(name) for name in re.findall(r"v\d+", skeleton)}
    return latex2sympy(skeleton, variable_values=symbols, normalization_config=None)


def _recurring_decimal(number: re.Match[str]) -> str:
    whole, fixed, cycle = number.groups()
    return rf"({whole}.{fixed or 0}+\frac{{{cycle}}}{{{'9' * len(cycle)}{'0' * len(fixed)}}})"


def _operand(text: str, sample: int) -> Value:
    if text[0] in "0123456789.":
        return Fraction(text)
    constants = {r"\pi": +_MP.pi, "e": +_MP.e, "i": _MP.j}
    if text in constants:
        return constants[text]
    name = text.replace("{", "").replace("}", "")
    size = Fraction(random.Random(f"{name} {sample}").randrange(500, 5000), 1009)
    # Every variable is negative at some point, and so is every product of two: |x| is not x.
    negative = sample == 1 or (sample > 1 and sum(name.encode()) >> (sample - 2) & 1)
    return -size if negative else size


def _evaluate(node: Any, operands: dict[str, Value]) -> Value:
    if node.is_Symbol:
        return operands[node.name]
    if node.is_Rational:
        return Fraction(node.p, node.q)
    if node is sympy.E:
        return +_MP.e
    value = _apply(type(node).__name__, [_evaluate(argument, operands) for argument in node.args])
    if _bits(value) > MAX_BITS:
        raise OverflowError("too large to compute promptly")
    return value


def _apply(operation: str, arguments: list[Value]) -> Value:
    exact = all(isinstance(argument, Fraction) for argument in arguments)
    inexact = [_MP.convert(argument) for argument in arguments]
    if operation == "Add":
        return sum(arguments) if exact else _without_noise(sum(inexact), max(map(abs, inexact)))
    if operation == "Mul":
        return math.prod(arguments if exact else inexact)
    if operation == "Abs":
        return abs(arguments[0])
    if operation == "Pow":
        return _power(*arguments)
    if operation != "log" and max(map(abs, inexact)) > MAX_ARGUMENT:
        raise OverflowError("too large to compute promptly")
    if operation in {"factorial", "binomial"}:
        if exact and all(argument.denominator == 1 for argument in arguments):
            whole = [int(argument) for argument in arguments]
            return Fraction(math.comb(*whole) if operation == "binomial" else math.factorial(*whole))
    elif operation not in _FUNCTIONS:
        raise ValueError(f"unknown operation: {operation}")
    value = getattr(_MP, operation.replace("ceiling", "ceil"))(*inexact)
    return _without_noise(value, abs(inexact[0])) if operation in {"sin", "cos", "tan", "cot"} else value


def _power(base: Value, exponent: Value) -> Value:
    if abs(_MP.convert(exponent)) * max(_bits(base), 1) > MAX_BITS:
        raise OverflowError("too large to compute promptly")
    if isinstance(base, Fraction) and isinstance(exponent, Fraction):
        if exponent.denominator == 1:
            return base**exponent
        if base < 0 and exponent.denominator % 2:  # an odd root of a negative number is real
            return (-1) ** (exponent.numerator % 2) * _power(-base, exponent)
    return _MP.power(_MP.convert(base), _MP.convert(exponent))


def _bits(value: Value) -> float:
    if isinstance(value, Fraction):
        return max(value.numerator.bit_length(), value.denominator.bit_length())
    return abs(_MP.mag(value)) if value else 0


def _without_noise(value: Value, scale: Value) -> Value:
    """Zero, if the value is only the rounding error of numbers of that scale."""
    return Fraction(0) if abs(value) < scale * _TOLERANCE else value

"""Writes the reference derivatives of the operations to tests/data/gradients.txt.

Run it from the project's root. Each derivative is a difference quotient of the
operation's definition, in enough digits for every tail, so no rule is repeated here.
Points at a kink, or outside the domain, are left out.
"""

import itertools
import math
import random
from collections.abc import Callable, Iterator
from pathlib import Path

import mpmath as mp
from special_references import Point, igamma, zeta

Function = Callable[..., mp.mpf]
# Significant bits, and the greatest exponent, of each float type.
FORMATS = ((8, 127), (11, 15), (24, 127), (53, 1023))


def trunc(x: mp.mpf) -> mp.mpf:
    return mp.floor(x) if x > 0 else mp.ceil(x)


def gelu_tanh(x: mp.mpf) -> mp.mpf:
    inner = mp.sqrt(2 / mp.pi) * (x + mp.mpf("0.044715") * x**3)
    return x / (1 + mp.exp(-2 * inner))


def erfc(x: mp.mpf) -> mp.mpf:
    """Flat from where its slope underflows, since mpmath overflows far out."""
    return mp.erfc(max(-50, min(x, 50)))


NAMED = """exp expm1 log log1p log10 sqrt sin cos tan asin acos atan sinh cosh tanh
    asinh acosh atanh floor ceil sign"""
UNARY: dict[str, Function] = {name: getattr(mp, name) for name in NAMED.split()} | {
    "negative": lambda x: -x,
    "positive": lambda x: x,
    "abs": abs,
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "rsqrt": lambda x: 1 / mp.sqrt(x),
    "trunc": trunc,
    "round": mp.nint,
    "exp2": lambda x: 2**x,
    "log2": lambda x: mp.log(x, 2),
    "sigmoid": lambda x: 1 / (1 + mp.exp(-x)),
    "erf": lambda x: 1 - erfc(x),
    "erfc": erfc,
    "relu": lambda x: max(x, mp.mpf(0)),
    "silu": lambda x: x / (1 + mp.exp(-x)),
    "softplus": lambda x: mp.log1p(mp.exp(x)),
    "gelu": lambda x: x * erfc(-x / mp.sqrt(2)) / 2,
    "gelu_tanh": gelu_tanh,
}
BINARY: dict[str, Function] = {
    "add": lambda x, y: x + y,
    "subtract": lambda x, y: x - y,
    "multiply": lambda x, y: x * y,
    "divide": lambda x, y: x / y,
    "floor_divide": lambda x, y: mp.floor(x / y),
    "remainder": lambda x, y: x - y * mp.floor(x / y),
    "fmod": lambda x, y: x - y * trunc(x / y),
    "copysign": lambda x, y: -abs(x) if y < 0 else abs(x),
    "nextafter": lambda x, _: x,
    "maximum": max,
    "minimum": min,
    "pow": mp.power,
    "atan2": mp.atan2,
    "hypot": mp.hypot,
    "logaddexp": lambda x, y: max(x, y) + mp.log1p(mp.exp(-abs(x - y))),
    "xlogy": lambda x, y: x * mp.log(y),
    "xlog1py": lambda x, y: x * mp.log1p(y),
}
TERNARY: dict[str, Function] = {
    "fma": lambda x, y, z: x * y + z,
    "clip": lambda x, low, high: min(max(x, low), high),
    "select": lambda condition, x, y: x if condition else y,
}
SPECIAL: dict[str, Function] = {
    "erfinv": mp.erfinv,
    "lgamma": lambda x: mp.log(abs(mp.gamma(x))),
    "digamma": mp.digamma,
    "zeta": zeta,
    "igamma": lambda a, x: igamma(a, x)[0],
    "igammac": lambda a, x: igamma(a, x)[1],
}
LINEAR = """negative positive abs floor ceil sign trunc round relu add subtract multiply
    floor_divide copysign nextafter maximum minimum fma clip select"""


def rounded(x: float, bits: int) -> float:
    fraction, exponent = math.frexp(x)
    return math.ldexp(round(fraction * 2**bits), exponent - bits)


def draw(rng: random.Random, bits: int, top: int) -> float:
    magnitude = rng.choice(
        [
            2 ** rng.uniform(-top, top),
            2 ** rng.uniform(-4, 5),
            rng.uniform(0, 1),
            rng.uniform(0, 4),
            rng.uniform(0, top * math.log(2)),
            rng.uniform(0, math.sqrt(top * 1.4)),
            1 + rng.choice([-1, 1]) * 2 ** rng.uniform(1 - bits, -2),
        ]
    )
    return rounded(rng.choice([-1, 1, 1]) * magnitude, bits)


def points(name: str, arity: int) -> Iterator[Point]:
    rng, is_linear = random.Random(name), name in LINEAR.split()
    edges = [0.0, 2.0, -3.0, 0.5, -1.0, 30.0, -30.0, -2.5]
    yield from itertools.permutations(edges[: (8, 5, 3)[arity - 1]], arity)
    for bits, top in FORMATS:
        if arity == 1 and not is_linear:
            largest = math.ldexp(2 - 2.0 ** (1 - bits), top)
            near_one = [1 - 2.0**-bits, 1 + 2.0 ** (1 - bits)]
            for x in (largest, 2.0 ** (1 - top), 2.0 ** (2 - top - bits), *near_one):
                yield from ((x,), (-x,))
        for _ in range(3 if is_linear else 16 * arity):
            yield tuple(draw(rng, bits, top) for _ in range(arity))
        if name in ("hypot", "atan2"):
            for scale in (2.0 ** (top - 2), 2.0 ** (2 - top - bits)):
                yield 6 * scale, -7 * scale


def special_points(name: str) -> Iterator[Point]:
    rng = random.Random(name)
    for (bits, _), _ in itertools.product(FORMATS, range(12)):
        u, v, sign = rng.random(), rng.random(), rng.choice([-1, 1])
        point = {
            "erfinv": (sign * (1 - 2 ** (-bits * u * u)),),
            "zeta": (1 + 2 ** (8 * u - 4), 2 ** (15 * v - 3)),
            "igamma": (2 ** (9 * u - 3), 2 ** (9 * u - 5 + 4 * v)),
        }.get(name.removesuffix("c"), (sign * 2 ** (12 * u - 6),))
        yield tuple(rounded(x, bits) for x in point)


def slope(function: Function, point: Point, place: int, step_bits: int) -> float:
    """NaN at a kink, a jump, a pole, or the edge of the domain."""
    args = [mp.mpf(x) for x in point]
    step = mp.ldexp(1, -step_bits)
    try:
        low, middle, high = (
            function(*args[:place], args[place] + side * step, *args[place + 1 :])
            for side in (-1, 0, 1)
        )
    except (ZeroDivisionError, ValueError):
        return math.nan
    if not all(isinstance(y, mp.mpf) and mp.isfinite(y) for y in (low, middle, high)):
        return math.nan
    left, right = (middle - low) / step, (high - middle) / step
    if abs(left - right) > abs(right) * 1e-9 + mp.ldexp(1, -1090):
        return math.nan
    central = float((left + right) / 2) + 0.0
    return central if math.isfinite(central) else math.nan


def rows(
    name: str, function: Function, drawn: Iterator[Point], bits: int, step_bits: int
) -> Iterator[str]:
    yield name
    with mp.workprec(bits):
        for point in drawn:
            slopes = [slope(function, point, i, step_bits) for i in range(len(point))]
            if not all(map(math.isnan, slopes)):
                yield " " + " ".join(repr(x).removesuffix(".0") for x in (*point, *slopes))


def main() -> None:
    lines = ["# Operands, then derivatives: written by scripts/gradient_references.py"]
    for arity, table in enumerate((UNARY, BINARY, TERNARY), 1):
        for name, function in table.items():
            lines += rows(name, function, points(name, arity), 3600, 1200)
    for name, function in SPECIAL.items():
        lines += rows(name, function, special_points(name), 400, 100)
    text = "\n".join(lines) + "\n"
    Path("tests/data/gradients.txt").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()

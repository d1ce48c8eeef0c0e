"""Writes the operations' second derivatives to tests/data/second_derivatives.txt.

Run it from the project's root. Each is a difference quotient of the operation's
definition. Most points have an operand near 0, where a careless rule would cancel.
"""

import itertools
import math
from collections.abc import Iterator
from pathlib import Path

import mpmath as mp
from gradient_references import BINARY, LINEAR, SPECIAL, TERNARY, UNARY, Function
from special_references import Point

BITS, STEP_BITS = 700, 200
# Every float type holds these, but for the least in f16.
NEAR_ZERO = [3 * 2.0**-6, -5 * 2.0**-14, 7 * 2.0**-30, -3 * 2.0**-28]
OTHERS = [0.625, -0.375, 1.75, -4.5, 11.0]


def points(name: str, arity: int) -> list[Point]:
    if name in LINEAR.split():
        return [(0.625, -4.5, 1.75)[:arity]]
    if name == "zeta":
        return [(x, q) for x in (1.75, 11.0) for q in (NEAR_ZERO[0], 4.5)]
    if name.startswith("igamma"):
        return [(a, x) for a in (0.625, 4.5) for x in (NEAR_ZERO[0], NEAR_ZERO[2], 1.75)]
    if arity == 1:
        return [(x,) for x in (0.0, *NEAR_ZERO, *OTHERS)]
    return list(itertools.permutations([*NEAR_ZERO[1:3], *OTHERS[2:4]], 2))


def derivative(function: Function, point: Point, places: tuple[int, ...]) -> float:
    """NaN at a kink, a jump, a pole, or outside the domain."""

    def quotient(step: mp.mpf) -> mp.mpf:
        total = mp.mpf(0)
        for signs in itertools.product((-1, 1), repeat=2):
            args = [mp.mpf(x) for x in point]
            for place, sign in zip(places, signs, strict=True):
                args[place] += sign * step
            total += math.prod(signs) * function(*args)
        return total / (4 * step * step)

    try:
        at = function(*map(mp.mpf, point))
        fine, coarse = (quotient(mp.ldexp(size, -STEP_BITS)) for size in (1, 3))
    except (ZeroDivisionError, ValueError):
        return math.nan
    if not all(isinstance(y, mp.mpf) and mp.isfinite(y) for y in (at, fine, coarse)):
        return math.nan
    if abs(fine) < 1e-80:
        return 0.0
    return float(fine) if abs(fine - coarse) < abs(fine) * 1e-20 else math.nan


def rows(name: str, function: Function, arity: int) -> Iterator[str]:
    yield name
    for point in points(name, arity):
        pairs = itertools.product(range(arity), repeat=2)
        found = [derivative(function, point, places) for places in pairs]
        if not all(map(math.isnan, found)):
            yield " " + " ".join(repr(x).removesuffix(".0") for x in (*point, *found))


def main() -> None:
    lines = ["# Operands, then each Hessian: scripts/second_derivative_references.py"]
    with mp.workprec(BITS):
        for arity, table in enumerate((UNARY, BINARY, TERNARY), 1):
            for name, function in table.items():
                lines += rows(name, function, arity)
        for name, function in SPECIAL.items():
            lines += rows(name, function, 1 + name.startswith(("zeta", "igamma")))
    text = "\n".join(lines) + "\n"
    Path("tests/data/second_derivatives.txt").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()

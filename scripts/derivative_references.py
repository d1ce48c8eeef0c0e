"""Writes the reference derivatives of zeta and igamma to kernels-gpu/tests/data/.

Run it from the project's root. An optional argument multiplies the number of rows.
Rows have the form that special_references.py gives them.
"""

import math
import random
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import mpmath as mp
import numpy as np
from special_references import Point, Sampler, igamma, rows, zeta


def zeta_by_x(x: mp.mpf, q: mp.mpf) -> tuple[mp.mpf, mp.mpf]:
    """The derivative, by a complex step, and the sum of its terms' magnitudes."""
    step = mp.mpf("1e-40")
    slope = zeta(mp.mpc(x, step), q).imag / step
    # Only the first term can be positive.
    return slope, 2 * max(0, -mp.log(q) * q**-x) - slope


def igamma_slopes(a: mp.mpf, x: mp.mpf) -> tuple[mp.mpf, mp.mpf]:
    """P's derivatives by a and by x."""
    with mp.workdps(90):
        # A step away from x keeps both values on the same tail, which is the smaller.
        tail, sign = (0, 1) if x < a else (1, -1)
        step = min(a, mp.sqrt(a)) * mp.mpf("1e-25")
        by_a = (igamma(a + sign * step, x)[tail] - igamma(a, x)[tail]) / step
        return by_a, mp.exp((a - 1) * mp.log(x) - x - mp.loggamma(a))


def check_against_mpmath() -> None:
    for x, q in ((1.001, 0.3), (7.5, 2.0), (30.0, 1.0)):
        slope, _ = zeta_by_x(mp.mpf(x), mp.mpf(q))
        assert abs(slope / mp.zeta(x, q, 1) - 1) < 1e-25
    for a, x in ((1e-9, 0.5), (3, 70), (5, 0.1), (201, 150), (201, 201), (5e3, 5100)):
        by_a, _ = igamma_slopes(mp.mpf(a), mp.mpf(x))
        upper = partial(mp.gammainc, a=x, regularized=True)
        assert abs(by_a / mp.diff(upper, a) + 1) < 1e-19


def zeta_points(sampler: Sampler) -> Iterator[Point]:
    yield from sampler.zeta()
    uniform, spread = sampler.rng.uniform, sampler.spread
    # The first term vanishes at q = 1, and below that it cancels the others.
    yield 1 + spread(0.01, -2 * math.log(sampler.least)), 1
    yield uniform(1, 60), sampler.near(1)
    yield 1 + spread(0.1, 10), uniform(0, 1)
    # The tail, which is near 1 / (x - 1)², rivals a huge first term.
    excess = spread(sampler.epsilon, 0.1)
    yield 1 + excess, excess**2 * spread(0.1, 1e9)


def igamma_points(sampler: Sampler) -> Iterator[Point]:
    yield from sampler.igamma()
    spread, whole = sampler.spread, sampler.rng.randint
    # The continued fraction ends early at an integer, but its derivative does not.
    a: float = whole(1, 12)
    yield a, a * spread(1, 4)
    a = whole(1, 4)
    yield sampler.near(a), a * spread(1, 2)
    # The density is a moderate quotient of two tiny numbers.
    a = spread(sampler.least, sampler.least / sampler.epsilon**2)
    yield a, a * spread(1, 1e3)


def main() -> None:
    check_against_mpmath()
    multiple = int(sys.argv[1]) if len(sys.argv) > 1 else 1
    for tag, dtype in (("f32", np.float32), ("f64", np.float64)):
        sampler = Sampler(dtype, random.Random(tag))
        for name, header, draw, function, rounds in (
            ("zeta", "x q by_x offset magnitude offset", zeta_points, zeta_by_x, 24),
            ("igamma", "a x by_a offset by_x offset", igamma_points, igamma_slopes, 32),
        ):
            lines = [f"# {header}: written by scripts/derivative_references.py"]
            lines += rows(sampler, partial(draw, sampler), function, rounds * multiple)
            path = Path(f"kernels-gpu/tests/data/{name}_derivatives_{tag}.txt")
            path.write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()

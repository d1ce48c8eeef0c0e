"""Writes the reference values of zeta, igamma and lgamma to tests/data/.

Run it from the project's root. An optional argument multiplies the number of rows.
A row holds the arguments and then, for each result, the nearest float and the exact
value's offset from it in ulps.
"""

import math
import random
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import mpmath as mp
import numpy as np
from mpmath.calculus.quadrature import GaussLegendre

mp.mp.dps = 60
BERNOULLI = [mp.bernoulli(2 * j) / mp.factorial(2 * j) for j in range(1, 21)]
GAUSS = GaussLegendre(mp.mp).calc_nodes(5, mp.mp.prec)  # 48 points
Point = tuple[float, ...]


def zeta(x: mp.mpf, q: mp.mpf) -> mp.mpf:
    """Euler-Maclaurin, to 1e-33. mpmath's own zeta has only an absolute tolerance."""
    direct = 20 + max(0, int(-2 * q))
    w = q + direct
    tail, rising = w / (x - 1) + 0.5, x / w
    for j, coefficient in enumerate(BERNOULLI, 1):
        tail += coefficient * rising
        rising *= (x + 2 * j - 1) * (x + 2 * j) / (w * w)
    return mp.fsum((q + k) ** -x for k in range(direct)) + tail * w**-x


def smaller_tail(a: mp.mpf, x: mp.mpf) -> mp.mpf:
    """P if x < a, else Q, by quadrature, whose cost does not grow with a or x."""
    sign = -1 if x < a else 1

    def exponent(v: mp.mpf) -> mp.mpf:
        """The log of the integrand at t = x exp(sign v), over its value at x."""
        return a * sign * v - x * mp.expm1(sign * v)

    with mp.workdps(90):
        end = 1 / (abs(x - a) + mp.sqrt(a))
        while exponent(end) > -60:
            end *= 1.3
        area = mp.fsum(w * mp.exp(exponent(end * (1 + t) / 2)) for t, w in GAUSS)
        return area * end / 2 * mp.exp(a * mp.log(x) - x - mp.loggamma(a))


def igamma(a: mp.mpf, x: mp.mpf) -> tuple[mp.mpf, mp.mpf]:
    """P and Q. mpmath's own gammainc stalls for tiny and for huge a."""
    if a > 200 or x > 1000:
        tail = smaller_tail(a, x)
        return (tail, 1 - tail) if x < a else (1 - tail, tail)
    # Enough digits for Q to survive the subtraction; few values, to suit mpmath's caches.
    with mp.workdps(100 * (2 + int(x / 2 + abs(mp.log10(a))) // 100)):
        lower = x**a * mp.exp(-x) * mp.rgamma(1 + a) * mp.hyp1f1(1, 1 + a, x)
        return lower, 1 - lower


def lgamma(x: mp.mpf) -> mp.mpf:
    return mp.re(mp.loggamma(x))


def check_against_mpmath() -> None:
    for x, q in ((1.001, 0.3), (7.5, 2.0), (3.0, -4.25)):
        assert abs(zeta(mp.mpf(x), mp.mpf(q)) / mp.zeta(x, q) - 1) < 1e-30
    for a, x in ((1e-9, 0.5), (3, 700), (0.1, 1001), (201, 3), (201, 201), (5e3, 5100)):
        lower, upper = igamma(mp.mpf(a), mp.mpf(x))
        assert abs(lower / mp.gammainc(a, 0, x, regularized=True) - 1) < 1e-22
        assert abs(upper / mp.gammainc(a, x, regularized=True) - 1) < 1e-22


@dataclass
class Sampler:
    """Draws the arguments for one type."""

    dtype: type[np.float32] | type[np.float64]
    rng: random.Random

    def __post_init__(self) -> None:
        info = np.finfo(self.dtype)
        self.epsilon = float(info.eps)
        self.least = float(info.smallest_subnormal)
        self.most = float(info.max)

    def round(self, value: float) -> float:
        return float(self.dtype(max(-self.most, min(value, self.most))))

    def describe(self, exact: mp.mpf) -> str:
        """The nearest float, then how many of its ulps the exact value lies above it."""
        if abs(exact) < mp.mpf(self.least) / 1000:
            return "0 0"
        if abs(exact) > mp.mpf(self.most) * (1 + mp.mpf(self.epsilon) / 4):
            return "inf 0" if exact > 0 else "-inf 0"
        nearest = self.round(float(exact))
        ulp = max(math.ldexp(self.epsilon, math.frexp(nearest)[1] - 1), self.least)
        offset = (exact - nearest) / (ulp if nearest else self.least)
        return f"{self.dtype(nearest)!s} {round(float(offset), 2) + 0:g}"

    def spread(self, low: float, high: float) -> float:
        """Uniform in the logarithm."""
        return math.exp(self.rng.uniform(math.log(low), math.log(high)))

    def near(self, value: float, within: float = 0.1) -> float:
        offset = self.spread(self.epsilon / 4, within)
        return value * (1 + self.rng.choice((-offset, offset)))

    def zeta(self) -> Iterator[Point]:
        uniform, spread = self.rng.uniform, self.spread
        least, most = self.least, self.most
        yield uniform(1.1, 10), uniform(0.1, 10)
        yield uniform(1, 41), spread(1e-3, 1e4)
        yield 1 + spread(self.epsilon, 1), spread(1e-9, 1e3)
        yield 1 + spread(self.epsilon, 2), spread(least, most)
        yield 1 + spread(self.epsilon, 2), most / spread(1, 1e9)
        yield 1 + spread(self.epsilon, 0.01), spread(1e-3, 1e3) / most
        yield spread(1, most), spread(least, most)
        # The tail's corrections weigh most where x is comparable to q.
        q = spread(1, 100)
        yield 1 + q * spread(0.1, 10), q
        # Results of every size, then near overflow, then near underflow.
        top, bottom = math.log(most), math.log(least)
        for low, high in ((bottom, top), (top - 3, top + 1), (bottom - 5, -top + 5)):
            for x in (spread(1.01, 3), spread(3, 3000), spread(3, 1 / self.epsilon)):
                size = uniform(low, high)
                yield x, math.exp(min(-size / (x if size > 0 else x - 1), top))
        # The logarithm's reduced argument is largest at √2 and √½.
        q = self.near(self.rng.choice((0.5, 2, 8)) ** 0.5, 0.03)
        yield 1 + uniform(0.5, 1) * top / abs(math.log(q)), q

    def zeta_negative(self) -> Iterator[Point]:
        uniform, whole = self.rng.uniform, self.rng.randint
        yield 2 * whole(1, 20), -uniform(0, 30)
        yield 2 * whole(1, 20), -self.spread(1e-9, 1)
        yield 2 * whole(1, 20) + 1, uniform(-0.3, 0.3) - whole(1, 30)
        yield whole(2, 40), 0.5 - whole(1, 30)

    def igamma(self) -> Iterator[Point]:
        uniform, spread, near = self.rng.uniform, self.spread, self.near
        depth = -math.log(self.least)
        yield uniform(0.1, 30), uniform(0.1, 30)
        yield spread(1e-12, 2e6), spread(1e-12, 2e6)
        yield spread(self.least, 1), spread(self.least, 1)
        yield spread(self.least, 1), spread(0.1, 100)
        yield spread(1e-3, 12), uniform(0, depth)
        a = uniform(1, 30)
        yield a, math.exp(-uniform(0, depth) / a)
        # The borders between methods.
        yield spread(1e-6, 2), near(1.25, 0.3)
        yield near(1), uniform(0, 2)
        yield near(12), uniform(0, 40)
        a = spread(1, 200)
        yield a, near(a)
        for ratio in (0.30171, 2.35768, self.rng.choice((0.5, 2)) ** 0.5):
            a = spread(12, 2 * depth)
            yield a, near(ratio * a, 0.01)
        # Both tails of large a, down to underflow.
        for most in (3000, 2e6, 10 / self.epsilon**2):
            a = self.round(spread(12, most))
            yield a, a * math.exp(uniform(-1, 1) * math.sqrt(2 * depth / a))
        a = spread(12, 1e36)
        yield a, a

    def lgamma(self) -> Iterator[Point]:
        uniform, spread, near = self.rng.uniform, self.spread, self.near
        whole = self.rng.randint
        yield (uniform(0, 3),)
        yield (uniform(0, 12),)
        yield (spread(self.least, self.most),)
        yield (self.most / spread(50, 1000),)
        yield (near(whole(1, 2)),)
        yield (near(whole(0, 7) + 0.5),)
        yield (-uniform(0, 30),)
        yield (-spread(self.least, 1),)
        yield (-spread(1, 1 / self.epsilon),)
        yield (near(-whole(1, 30), 0.01),)
        yield (near(self.rng.choice(NEGATIVE_ZEROS[:4]), 0.01),)
        yield (near(self.rng.choice(NEGATIVE_ZEROS), 4 * self.epsilon),)


def negative_zero(pole: int, side: int) -> float:
    """The zero of lgamma on one side of a pole, by bisection."""
    inner, outer = mp.mpf(pole), mp.mpf(pole + side / 2)
    for _ in range(70):
        middle = (inner + outer) / 2
        inner, outer = (middle, outer) if lgamma(middle) > 0 else (inner, middle)
    return float(inner)


NEGATIVE_ZEROS = [negative_zero(-n, s) for n in range(2, 18) for s in (1, -1)][1:]


def rows(
    sampler: Sampler,
    draw: Callable[[], Iterator[Point]],
    function: Callable[..., mp.mpf],
    rounds: int,
) -> Iterator[str]:
    for _ in range(rounds):
        for drawn in draw():
            point = [sampler.round(value) for value in drawn]
            if point[-1] <= 0 and point[-1].is_integer():
                continue
            results = function(*map(mp.mpf, point))
            texts = [str(sampler.dtype(value)) for value in point]
            for result in results if isinstance(results, tuple) else [results]:
                texts.append(sampler.describe(result))
            yield " ".join(texts)


def main() -> None:
    check_against_mpmath()
    multiple = int(sys.argv[1]) if len(sys.argv) > 1 else 1
    for tag, dtype in (("f32", np.float32), ("f64", np.float64)):
        sampler = Sampler(dtype, random.Random(tag))
        for name, header, draw, function, rounds in (
            ("zeta", "x q zeta offset", sampler.zeta, zeta, 150),
            ("zeta_negative", "x q zeta offset", sampler.zeta_negative, zeta, 60),
            ("igamma", "a x P offset Q offset", sampler.igamma, igamma, 160),
            ("lgamma", "x lgamma offset", sampler.lgamma, lgamma, 120),
        ):
            lines = [f"# {header}: written by scripts/special_references.py"]
            lines += rows(sampler, draw, function, rounds * multiple)
            path = Path(f"tests/data/{name}_{tag}.txt")
            path.write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()

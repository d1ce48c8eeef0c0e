"""A second implementation of the mapping in docs/fills.md, in exact rational arithmetic.

Usage: python3 scripts/fill_references.py      (needs mpmath)

Rewrites tests/data/fills.txt, whose existing lines must never change. It shares only the polynomial
coefficients with the library, and checks its Gaussians against the exact Box-Muller transform.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from pathlib import Path

import mpmath as mp

mp.mp.prec = 200
ROOT = Path(__file__).resolve().parents[1]
HEADER = """\
# Written by scripts/fill_references.py. These values must never change.
# fill dtype a b seed place first_index, then a hash of 500 values' bits and the first value's bits.
"""
COUNT = 500
TWO = Fraction(2)


def exponent_of(x: Fraction) -> int:
    guess = abs(x.numerator).bit_length() - x.denominator.bit_length()
    return guess - (abs(x) < TWO**guess)


@dataclass(frozen=True)
class Format:
    name: str
    width: int
    precision: int

    @property
    def min_exponent(self) -> int:
        return 2 - (1 << (self.width - self.precision - 1))

    def spacing(self, x: Fraction) -> Fraction:
        exponent = max(exponent_of(x), self.min_exponent) if x else self.min_exponent
        return TWO ** (exponent - self.precision + 1)

    def round(self, x: Fraction | float) -> Fraction:
        x = Fraction(x)
        return round(x / self.spacing(x)) * self.spacing(x)

    def ceil(self, x: Fraction) -> Fraction:
        return math.ceil(x / self.spacing(x)) * self.spacing(x)

    def before(self, x: Fraction) -> Fraction:
        return -self.ceil(-x + self.spacing(x) / 4)

    def bits(self, x: Fraction) -> int:
        binade = exponent_of(self.spacing(x) / self.spacing(Fraction(0)))
        magnitude = (binade << (self.precision - 1)) + round(abs(x) / self.spacing(x))
        return (x < 0) << (self.width - 1) | magnitude


F16, BF16 = Format("f16", 16, 11), Format("bf16", 16, 8)
F32, F64 = Format("f32", 32, 24), Format("f64", 64, 53)


@dataclass(frozen=True)
class Key:
    seed: int
    place: int

    def word(self, width: int, index: int, attempt: int = 0) -> int:
        block, position = divmod(index, 128 // width)
        output = philox(self.seed, block + (attempt << 56) + (self.place << 64))
        return (output >> (width * position)) % (1 << width)


def philox(key: int, counter: int) -> int:
    c0, c1, c2, c3 = ((counter >> shift) % 2**32 for shift in range(0, 128, 32))
    k1, k0 = divmod(key, 2**32)
    for _ in range(10):
        high0, low0 = divmod(0xD2511F53 * c0, 2**32)
        high2, low2 = divmod(0xCD9E8D57 * c2, 2**32)
        c0, c1, c2, c3 = high2 ^ c1 ^ k0, low2, high0 ^ c3 ^ k1, low0
        k0, k1 = (k0 + 0x9E3779B9) % 2**32, (k1 + 0xBB67AE85) % 2**32
    return c0 | c1 << 32 | c2 << 64 | c3 << 96


def uniform(form: Format, low: float, high: float, key: Key, index: int) -> int:
    work = F64 if form == F64 else F32
    kept = min(form.width, work.precision)
    u = Fraction(key.word(form.width, index) >> (form.width - kept), 1 << kept)
    x = work.round(2 * u * work.round(high / 2 - low / 2) + work.round(low))
    least = form.ceil(Fraction(low))
    greatest = max(least, form.before(form.round(high)))
    return form.bits(min(max(x, least), greatest))


def uniform_int(first: int, last: int, key: Key, index: int) -> int:
    count = last - first + 1
    width = 32 if count <= 2**32 else 64
    for attempt in range(256):
        offset, rest = divmod(key.word(width, index, attempt) * count, 1 << width)
        if rest >= (1 << width) % count:
            break
    return first + offset


@cache
def coefficients(name: str, work: Format) -> list[Fraction]:
    text = (ROOT / "kernels-gpu/src/fill/coefficients.rs").read_text()
    (listed,) = re.findall(rf"{name}_{work.name.upper()}:[^=]*=\s*&\[([^]]*)", text)
    return [work.round(Fraction(c)) for c in listed.replace(",", " ").split()]


def polynomial(name: str, work: Format, x: Fraction) -> Fraction:
    total = Fraction(0)
    for coefficient in reversed(coefficients(name, work)):
        total = work.round(total * x + coefficient)
    return total


def standard_normal(work: Format, key: Key, index: int) -> Fraction:
    width, rn = work.width, work.round
    a, b = (key.word(width, index // 2 * 2 + which) for which in (0, 1))
    u = rn((rn(Fraction(a)) + Fraction(1, 2)) / (1 << width))
    e = exponent_of(u / rn(math.sqrt(0.5)))
    f = u / TWO**e - 1
    square = rn(e * rn(-2 * math.log(2)) + rn(f * polynomial("LOG", work, f)))
    root = Fraction(math.isqrt(int(square * 4**200)), 2**200)
    sign = -1 if b % 2 else 1
    signed = b - (b >> (width - 1) << width)
    t = Fraction(2 * (signed >> (width - work.precision)) + 1, 1 << work.precision)
    if index % 2:
        factor = rn(t * polynomial("SIN", work, rn(t * t)))
    else:
        factor = rn(rn(1 - t * t) * polynomial("COS", work, rn(t * t)))
    z = rn(sign * rn(root) * factor)

    turn = mp.sinpi if index % 2 else mp.cospi
    exact = sign * mp.sqrt(-2 * mp.log(float(u))) * turn(float(t) / 2)
    assert abs(float(z) / exact - 1) < 6 * 2.0**-work.precision
    return z


def gaussian(form: Format, mean: float, std: float, key: Key, index: int) -> int:
    work = F64 if form == F64 else F32
    z = standard_normal(work, key, index)
    return form.bits(work.round(z * work.round(std) + work.round(mean)))


def cases(key: Key, indices: range) -> Iterator[tuple[str, list[int]]]:
    for form in (F16, BF16, F32, F64):
        for a, b in ((0.0, 1.0), (-0.3, 0.7), (100.1, 101.3)):
            name = f"{form.name} {a} {b}"
            yield f"uniform {name}", [uniform(form, a, b, key, i) for i in indices]
            yield f"gaussian {name}", [gaussian(form, a, b, key, i) for i in indices]
    for first, last in (
        (0, 999),
        (-5, 2**31),
        (-(2**31), 2**31 - 1),
        (0, 2**32),
        (-(2**62), 2**62 + 12345),
        (-(2**63), 2**63 - 1),
    ):
        values = [uniform_int(first, last, key, i) % 2**64 for i in indices]
        yield f"uniform_int i64 {first} {last}", values
    flips = [int(key.word(32, i) < round(0.3 * 2**32)) for i in indices]
    yield "bernoulli u8 0.3 -", flips


def digest(values: list[int]) -> int:
    total = 0
    for value in values:
        total = (total * 0x100000001B3 + value) % (2**61 - 1)
    return total


def main() -> None:
    lines = []
    # The second run crosses from one high word of the block number into the next.
    for key, first in ((Key(42, 0), 0), (Key(2**64 - 3, 2**40 + 7), 2**55 - 251)):
        for name, values in cases(key, range(first, first + COUNT)):
            where = f"{key.seed} {key.place} {first}"
            lines.append(f"{name} {where} {digest(values):016x} {values[0]:x}\n")
    (ROOT / "tests/data/fills.txt").write_text(HEADER + "".join(lines))


if __name__ == "__main__":
    main()

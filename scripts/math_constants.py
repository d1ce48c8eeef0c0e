"""Derives the polynomials and tables of the elementary functions.

Usage: python3 scripts/math_constants.py      (needs mpmath, numpy, scipy and rustfmt)

Rewrites kernels-gpu/src/math/constants.rs.
"""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mpmath as mp
import numpy as np
from scipy.optimize import linprog

mp.mp.prec = 256
OUTPUT = Path(__file__).resolve().parents[1] / "kernels-gpu/src/math/constants.rs"
HEADER = """\
//! Written by scripts/math_constants.py; do not edit. Polynomials start at the constant
//! term, and an error is the polynomial's share of the result's relative error."""
SAMPLES = 300
DIGAMMA_ROOT = mp.findroot(mp.digamma, 1.5)
THIRD = mp.mpf(1) / 3

Number = Any  # mpmath has no type annotations.
Function = Callable[[Number], Number]


@dataclass(frozen=True)
class Format:
    name: str
    precision: int

    def round(self, value: Number) -> Number:
        with mp.workprec(self.precision):
            return +mp.mpf(value)

    def split(self, value: Number, parts: int) -> list[Number]:
        words: list[Number] = []
        for _ in range(parts):
            words.append(self.round(value - sum(words)))
        return words

    def literal(self, value: Number) -> str:
        return str(np.float32(value) if self.precision == 24 else float(value))

    def array(self, values: list[Number]) -> str:
        return f"[{', '.join(map(self.literal, values))}]"


F32, F64 = Format("f32", 24), Format("f64", 53)


def minimax_step(basis: list[list[Number]], residual: list[Number]) -> Number:
    """The last coordinate of the best uniform fit of an orthonormal basis to `residual`."""
    # Least squares goes first, in full precision, so that doubles suffice for what is left.
    for vector in basis:
        coordinate = mp.fdot(vector, residual)
        residual = [r - coordinate * v for r, v in zip(residual, vector, strict=True)]
    size = max(map(abs, residual))
    matrix = np.array(basis, dtype=float).T
    target = np.array([r / size for r in residual], dtype=float)
    ones = np.ones((len(target), 1))
    solution = linprog(
        [0] * len(basis) + [1],
        A_ub=np.block([[matrix, -ones], [-matrix, -ones]]),
        b_ub=np.concatenate([target, -target]),
        bounds=(None, None),
    )
    return coordinate + size * float(solution.x[-2])


def fit(
    form: Format,
    terms: int,
    low: Number,
    high: Number,
    target: Function,
    weight: Function,
) -> str:
    """A Rust slice of the coefficients, lowest first, that minimise weight * |p - target|.

    Each is rounded in turn and the higher ones are fitted again, to absorb its rounding error.
    """
    nodes = [mp.cospi(mp.mpf(2 * i + 1) / (2 * SAMPLES)) for i in range(SAMPLES)]
    points = [low + (high - low) * (1 + node) / 2 for node in nodes]
    weights = [abs(weight(x)) for x in points]
    columns = [
        [w * x**power for x, w in zip(points, weights, strict=True)] for power in range(terms)
    ]
    # Highest power first, so that each prefix spans the powers that are still free.
    basis: list[list[Number]] = []
    for column in reversed(columns):
        for vector in basis:
            overlap = mp.fdot(vector, column)
            column = [c - overlap * v for c, v in zip(column, vector, strict=True)]
        length = mp.norm(column)
        basis.append([c / length for c in column])
    residual = [w * target(x) for x, w in zip(points, weights, strict=True)]
    coefficients = []
    for column in columns:
        value = form.round(minimax_step(basis, residual) / mp.fdot(basis[-1], column))
        residual = [r - value * c for r, c in zip(residual, column, strict=True)]
        coefficients.append(value)
        basis.pop()
    error = float(mp.log(max(map(abs, residual)), 2))
    return f"&{form.array(coefficients)}; // error 2^{error:.1f}"


def relative_fit(terms: int, low: Number, high: Number, target: Function) -> str:
    return fit(F32, terms, low, high, target, lambda x: 1 / target(x))


def on_grid(value: Number, bits: int) -> Number:
    return mp.nint(value * 2**bits) / 2**bits


def log_table(form: Format, bits: int, grid: int) -> tuple[str, Number, Number]:
    """The table, and the least and greatest reduced arguments that it leaves."""
    rows, reduced = [], []
    step = mp.mpf(2) ** -bits
    for index in range(2**bits):
        centre = 1 + index * step
        ends = [centre - step / (2 if index else 4), centre + step / 2]
        inverse = on_grid(1 / centre, bits + 1)
        extremes = [end * inverse - 1 for end in ends]
        assert max(map(abs, extremes)) < step, "the reduced argument must be exact"
        reduced += extremes
        high = on_grid(-mp.log(inverse), grid)
        rows.append((inverse, high, form.round(-mp.log(inverse) - high)))
    columns = ", ".join(form.array(list(column)) for column in zip(*rows, strict=True))
    kind = f"Table<{form.name}, 3, {2**bits}>"
    text = f"pub static LOG_TABLE_{form.name.upper()}: {kind} = Table([{columns}]);"
    return text, min(reduced), max(reduced)


def gelu_exponent(s: Number) -> Number:
    """What `a Phi(-a) = s exp(s g - a^2 / 2)` leaves for `g`, where `s = a / (a + 2)`."""
    a = 2 * s / (1 - s)
    return (mp.log((a + 2) * mp.ncdf(-a)) + a**2 / 2) / s


def erfc_factor(s: Number) -> Number:
    """What `erfc(a) = exp(-a^2) (1 + s g) / (1 + 2 a)` leaves for `g`, where `s = a / (a + 3)`."""
    a = 3 * s / (1 - s)
    return ((1 + 2 * a) * mp.erfc(a) * mp.exp(a**2) - 1) / s


def erfinv_ratio(w: Number) -> Number:
    """`erfinv(x) / x`, where `w = -ln(1 - x^2)`."""
    x = mp.sqrt(-mp.expm1(-w))
    return mp.erfinv(x) / x


def digamma_factor(t: Number) -> Number:
    """What `digamma(x) = ln(1 + d / 2) + q d / x` leaves for `q`.

    Here `d` is the distance from the positive root, and `t = 1 / (x + 3 / 2) - 1 / 3`.
    """
    x = 1 / (t + THIRD) - 1.5
    d = x - DIGAMMA_ROOT
    return (mp.digamma(x) - mp.log1p(d / 2)) * x / d


def full_precision(form: Format) -> str:
    """The `Constants` of one type, whose items say what each polynomial stands for."""
    single = form is F32
    grid = 17 if single else 43  # Leaves room for any exponent times ln 2.
    table, least, greatest = log_table(form, 5 if single else 6, grid)
    ln2_high = on_grid(mp.ln2, grid)
    exp_end = mp.ln2 / 2 + 0.001
    trig_end = (mp.pi / 4 + (0.02 if single else 0.001)) ** 2
    erf_end = 4 if single else 6
    erfc_end = mp.mpf(10.25 if single else 27.5)
    gelu_end = mp.mpf(15 if single else 39)
    gelu_slope = mp.sqrt(8 / mp.pi)
    erfinv_end = (form.precision - 1) * mp.ln2
    erfinv_centre = 11 if single else 21

    def of_root(function: Function) -> Function:
        return lambda z: function(mp.sqrt(z))

    def polynomial(
        terms: tuple[int, int],
        low: Number,
        high: Number,
        target: Function,
        weight: Function,
    ) -> tuple[str, str]:
        return "&[Self]", fit(form, terms[0 if single else 1], low, high, target, weight)

    def relative(
        terms: tuple[int, int], low: Number, high: Number, target: Function
    ) -> tuple[str, str]:
        return polynomial(terms, low, high, target, lambda x: 1 / target(x))

    def words(values: list[Number]) -> tuple[str, str]:
        return f"[Self; {len(values)}]", f"{form.array(values)};"

    items = {
        "LN_2": words([ln2_high, form.round(mp.ln2 - ln2_high)]),
        "LOG2_E": words(form.split(1 / mp.ln2, 2)),
        "LOG10_E": words(form.split(1 / mp.ln10, 2)),
        "HALF_PI": words(form.split(mp.pi / 2, 3)),
        "TWO_OVER_PI": ("Self", f"{form.literal(form.round(2 / mp.pi))};"),
        "ERF_END": ("Self", f"{erf_end}.0;"),
        "EXP": polynomial(
            (5, 10),
            -exp_end,
            exp_end,
            lambda r: (mp.expm1(r) - r) / r**2,
            lambda r: r**2 / mp.exp(r),
        ),
        "EXP_CUBIC": polynomial(
            (5, 10),
            -exp_end,
            exp_end,
            lambda r: (mp.expm1(r) - r - r**2 / 2) / r**3,
            lambda r: r**3 / mp.expm1(r),
        ),
        "LOG": polynomial(
            (4, 7),
            least,
            greatest,
            lambda r: (mp.log1p(r) - r + r**2 / 2) / r**3,
            lambda r: r**2,
        ),
        "SIN": polynomial(
            (3, 6),
            0,
            trig_end,
            of_root(lambda r: (mp.sin(r) - r) / r**3),
            of_root(lambda r: r**3 / mp.sin(r)),
        ),
        "COS": polynomial(
            (4, 7),
            0,
            trig_end,
            of_root(lambda r: (mp.cos(r) - 1) / r**2),
            of_root(lambda r: r**2 / mp.cos(r)),
        ),
        "ASIN": polynomial(
            (6, 13),
            0,
            0.25,
            of_root(lambda s: (mp.asin(s) - s) / s**3),
            of_root(lambda s: s**3 / mp.asin(s)),
        ),
        "ATAN": polynomial(
            (6, 13),
            0,
            0.2501,
            of_root(lambda t: (mp.atan(t) - t) / t**3),
            of_root(lambda t: t**3 / mp.atan(t)),
        ),
        "ERF": polynomial(
            (7, 12),
            0,
            1,
            of_root(lambda x: mp.erf(x) / x - 1),
            of_root(lambda x: x / mp.erf(x)),
        ),
        "LOG_ERFC": polynomial(
            (7, 18),
            0,
            erf_end - 1,
            lambda t: mp.log(mp.erfc(1 + t)),
            lambda t: mp.erfc(1 + t) + mp.mpf(2) ** (3 - form.precision),
        ),
        "ERFC_END": ("Self", f"{form.literal(erfc_end)};"),
        "ERFC": polynomial(
            (10, 23),
            -0.375,
            erfc_end / (erfc_end + 3) - 0.375,
            lambda t: erfc_factor(t + 0.375),
            lambda t: t + 0.375,
        ),
        "SOFTPLUS": polynomial(
            (9, 20),
            0,
            1,
            lambda e: (mp.log1p(e) - e) / e**2,
            lambda e: e**2 / mp.log1p(e),
        ),
        "GELU_END": ("Self", f"{form.literal(gelu_end)};"),
        "GELU": polynomial(
            (11, 30),
            -0.5,
            gelu_end / (gelu_end + 2) - 0.5,
            lambda t: gelu_exponent(t + 0.5),
            lambda t: t + 0.5,
        ),
        "GELU_TANH_END": ("Self", f"{11 if single else 22}.0;"),
        "GELU_TANH_LINEAR": words(form.split(gelu_slope, 2)),
        "GELU_TANH_CUBIC": words(form.split(gelu_slope * mp.mpf("0.044715"), 2)),
        "ERFINV_NEAR": relative((12, 25), -3, 3, lambda t: erfinv_ratio(t + 3)),
        "ERFINV_FAR_CENTRE": ("Self", f"{erfinv_centre}.0;"),
        "ERFINV_FAR": relative(
            (11, 37),
            6 - erfinv_centre,
            erfinv_end - erfinv_centre,
            lambda t: erfinv_ratio(t + erfinv_centre),
        ),
        "DIGAMMA_ROOT": words(form.split(DIGAMMA_ROOT, 2)),
        "DIGAMMA": relative((12, 26), -THIRD, THIRD, digamma_factor),
    }
    body = "\n".join(f"const {name}: {kind} = {value}" for name, (kind, value) in items.items())
    return f"impl Constants for {form.name} {{\n{body}\n}}\n\n{table}"


def short_polynomials() -> str:
    low, high = mp.sqrt(0.5) - 1, mp.sqrt(2) - 1
    items = [
        (
            "`(ln(1 + f) - f) / f^2` for `1 + f` within a factor of `sqrt(2)` of 1.",
            "LOG_F32",
            fit(
                F32,
                9,
                low,
                high,
                lambda f: (mp.log1p(f) - f) / f**2,
                lambda f: f**2 / mp.log1p(f),
            ),
        ),
        (
            "`2^23 log2(1 + f) / f` for `1 + f` within a factor of `sqrt(2)` of 1.",
            "LOG2_HALF",
            relative_fit(6, low, high, lambda f: 2**23 * mp.log(1 + f, 2) / f),
        ),
        (
            "`(2^r - 1) / r` on [-1/2, 1/2].",
            "EXP2_HALF",
            fit(F32, 4, -0.5, 0.5, lambda r: (2**r - 1) / r, lambda r: r / 2**r),
        ),
        (
            "`1 / (1 + e)` on [0, 1].",
            "RECIPROCAL",
            relative_fit(6, 0, 1, lambda e: 1 / (1 + e)),
        ),
        (
            "`1 / (2 - n)` on [0, 1].",
            "TANH_HALF",
            relative_fit(7, 0, 1, lambda n: 1 / (2 - n)),
        ),
        (
            "`erf(x) / x` in `x^2`, for `x` up to 3.",
            "ERF_HALF",
            relative_fit(9, 0, 9, lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z)),
        ),
        (
            "`sin(r) / r` in `r^2`, for `r` up to a little over `pi / 2`.",
            "SIN_HALF",
            relative_fit(4, 0, 1.62**2, lambda z: mp.sinc(mp.sqrt(z))),
        ),
        (
            "`atan(t) / t` in `t^2`, for `t` up to 1.",
            "ATAN_HALF",
            relative_fit(5, 0, 1, lambda z: mp.atan(mp.sqrt(z)) / mp.sqrt(z)),
        ),
        (
            "`ln(1 + e) / e` on [0, 1].",
            "SOFTPLUS_HALF",
            relative_fit(5, 0, 1, lambda e: mp.log1p(e) / e),
        ),
        (
            "`log2(Phi(-a))` for `a` up to 14, where `Phi` is the normal distribution function.",
            "GELU_HALF",
            fit(F32, 10, 0, 14, lambda a: mp.log(mp.ncdf(-a), 2), lambda _: mp.ln2),
        ),
        (
            "`phi(a) / Phi(-a)` for `a` up to 14, where `phi` is the normal density.",
            "HAZARD_HALF",
            relative_fit(8, 0, 14, lambda a: mp.npdf(a) / mp.ncdf(-a)),
        ),
        (
            "`erfinv(x) / x` in `-ln(1 - x^2)`, which is under 7 for a half below 1.",
            "ERFINV_HALF",
            relative_fit(7, 0, 7, erfinv_ratio),
        ),
        (
            "[`Constants::DIGAMMA`] for the half types.",
            "DIGAMMA_HALF",
            relative_fit(6, -THIRD, THIRD, digamma_factor),
        ),
    ]
    return "\n\n".join(f"/// {doc}\npub const {name}: &[f32] = {text}" for doc, name, text in items)


def cotangent() -> str:
    def target(z: Number) -> Number:
        t = mp.sqrt(z)
        return (1 / t - mp.pi * mp.cot(mp.pi * t)) / t

    return (
        "/// `(1 / t - pi cot(pi t)) / t` in `t^2`, for `|t|` up to 1/2.\n"
        f"pub const COTANGENT: &[f64] = {fit(F64, 15, 0, 0.25, target, lambda z: 1 / target(z))}"
    )


def two_over_pi() -> str:
    count = 20
    with mp.workprec(64 * count + 64):
        bits = int(mp.floor(mp.ldexp(2 / mp.pi, 64 * (count - 1))))
    words = ", ".join(f"{bits >> 64 * i & 2**64 - 1:#018x}" for i in reversed(range(count)))
    return (
        "/// `2 / pi` in base 2^64, starting with its integer part.\n"
        f"pub static TWO_OVER_PI_DIGITS: [u64; {count}] = [{words}];"
    )


def main() -> None:
    sections = [
        HEADER,
        "#![allow(clippy::approx_constant, clippy::excessive_precision)]",
        "use super::real::{Constants, Table};",
        short_polynomials(),
        full_precision(F32),
        full_precision(F64),
        cotangent(),
        two_over_pi(),
    ]
    OUTPUT.write_text("\n\n".join(sections) + "\n")
    subprocess.run(["rustfmt", "--edition", "2024", OUTPUT], check=True)


if __name__ == "__main__":
    main()

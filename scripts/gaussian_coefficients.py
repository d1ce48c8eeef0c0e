"""Derives the polynomials of the Gaussian fill.

Usage: python3 scripts/gaussian_coefficients.py      (needs mpmath, numpy, scipy and rustfmt)

Rewrites kernels-gpu/src/fill/coefficients.rs. The coefficients are part of the stable mapping from
seeds to values: this script records where they came from, and must leave that file unchanged.
"""

import subprocess
from pathlib import Path

import mpmath as mp
from math_constants import F32, F64, Format, Function, Number, fit

OUTPUT = Path(__file__).resolve().parents[1] / "kernels-gpu/src/fill/coefficients.rs"
HEADER = """\
//! Written by scripts/gaussian_coefficients.py; these must never change. Polynomials start at the
//! constant term, and errors are relative.
//!
//! - `LOG` is `-2 ln(1 + f) / f`, for `1 + f` from `sqrt(1/2)` to `sqrt(2)`.
//! - `SIN` is `sin(t pi/2) / t` in `t^2`, for `|t|` up to 1.
//! - `COS` is `cos(t pi/2) / (1 - t^2)` in `t^2`, on the same range.

#![allow(clippy::approx_constant)]
"""


def log(f: Number) -> Number:
    return -2 * mp.log1p(f) / f


def sin(square: Number) -> Number:
    return mp.sinpi(mp.sqrt(square) / 2) / mp.sqrt(square)


def cos(square: Number) -> Number:
    return mp.cospi(mp.sqrt(square) / 2) / (1 - square)


def constant(form: Format, terms: int, low: Number, high: Number, target: Function) -> str:
    polynomial = fit(form, terms, low, high, target, lambda x: 1 / target(x))
    name = f"{target.__name__}_{form.name}".upper()
    return f"pub const {name}: &[{form.name}] = {polynomial}"


def main() -> None:
    lines = [HEADER]
    for form, log_terms, sin_terms, cos_terms in ((F32, 8, 5, 5), (F64, 20, 9, 8)):
        lines.append(constant(form, log_terms, mp.sqrt(0.5) - 1, mp.sqrt(2) - 1, log))
        lines.append(constant(form, sin_terms, 0, 1, sin))
        lines.append(constant(form, cos_terms, 0, 1, cos))
    OUTPUT.write_text("\n".join(lines) + "\n")
    subprocess.run(["rustfmt", OUTPUT], check=True)


if __name__ == "__main__":
    main()

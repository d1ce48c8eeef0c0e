"""Writes kernels-gpu/src/special/coefficients.rs. Run it from the project's root."""

import struct
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import mpmath as mp

OUTPUT = Path("kernels-gpu/src/special/coefficients.rs")
Function = Callable[[mp.mpf], mp.mpf]
Fit = tuple[list[mp.mpf], mp.mpf | None]  # coefficients, lowest power first; error
mp.mp.dps = 70


@dataclass(frozen=True)
class Format:
    name: str
    precision: int

    def round(self, value: mp.mpf) -> mp.mpf:
        with mp.workprec(self.precision):
            return +value

    def literal(self, value: mp.mpf) -> str:
        """The shortest decimal that reads back as the rounded value."""
        rounded = self.round(value)
        texts = (f"{float(rounded):.{digits}e}" for digits in range(1, 17))
        return next(text for text in texts if self.round(mp.mpf(text)) == rounded)

    def array(self, values: list[mp.mpf]) -> str:
        return f"[{', '.join(map(self.literal, values))}]"

    def pick(self, single: int, double: int) -> int:
        return single if self.name == "f32" else double

    def split(self, values: list[mp.mpf]) -> list[mp.mpf]:
        """What rounding drops from each value."""
        return [value - self.round(value) for value in values]


F32, F64 = Format("f32", 24), Format("f64", 53)


def interpolate(function: Function, low: float, high: float, terms: int) -> Fit:
    """The Chebyshev interpolant, and its worst relative error before rounding."""
    angles = [(k + mp.mpf(0.5)) / terms for k in range(terms)]
    nodes = [low + (high - low) * (1 + mp.cospi(angle)) / 2 for angle in angles]
    powers = [[t**j for j in range(terms)] for t in nodes]
    fit = list(mp.lu_solve(powers, [function(t) for t in nodes]))
    grid = mp.linspace(low + 1e-9, high - 1e-9, 200)
    return fit, max(abs(mp.polyval(fit[::-1], t) / function(t) - 1) for t in grid)


def zeta_tail(direct: int, terms: int) -> Fit:
    """Remez fit of 1 / (1 - e^-t) = sum(e^-kt, k < N) + e^-Nt (1/t + 1/2 + t P(t^2)).

    The error is relative and holds for every t > 0, so zeta inherits it.
    """
    grid = [mp.mpf(i) / (10 * direct) for i in range(1, 1200)]
    weight = [-mp.expm1(-t) * mp.exp(-direct * t) * t for t in grid]
    target = [(mp.coth(t / 2) / 2 - 1 / t) / t for t in grid]
    nodes = [10 + 20 * i for i in range(terms + 1)]
    while True:
        rows = [
            [grid[i] ** (2 * j) for j in range(terms)] + [(-1) ** k / weight[i]]
            for k, i in enumerate(nodes)
        ]
        *fit, _ = mp.lu_solve(rows, [target[i] for i in nodes])
        errors = [
            w * (mp.polyval(fit[::-1], t * t) - y)
            for t, w, y in zip(grid, weight, target, strict=True)
        ]
        peaks = [0]
        for i, error in enumerate(errors):
            if error * errors[peaks[-1]] < 0:
                peaks.append(i)
            elif abs(error) > abs(errors[peaks[-1]]):
                peaks[-1] = i
        if peaks == nodes:
            return fit, max(map(abs, errors))
        nodes = peaks


def temme(terms: int) -> Fit:
    """Taylor coefficients 1 to `terms` of eta / mu, where eta^2 / 2 = mu - ln(1 + mu)."""
    # Differentiating gives mu mu' = eta (1 + mu), a recurrence for mu's own series.
    mu = [mp.mpf(0), mp.mpf(1)]
    for n in range(2, terms + 2):
        cross = sum(j * mu[j] * mu[n + 1 - j] for j in range(2, n))
        mu.append((mu[n - 1] - cross) / (n + 1))
    inverse = [mp.mpf(1)]
    for n in range(1, terms + 1):
        inverse.append(-sum(mu[j + 1] * inverse[n - j] for j in range(1, n + 1)))
    return inverse[1:], None


def atanh_remainder(z: mp.mpf) -> mp.mpf:
    v = mp.sqrt(z)
    return (2 * mp.atanh(v / 2) - v) / v**3


def scaled_erfc(t: mp.mpf) -> mp.mpf:
    z = 4 * (1 + t) / (1 - t)
    return (z + 4) * mp.exp(z * z) * mp.erfc(z) / 2


def stirling_remainder(x: mp.mpf) -> mp.mpf:
    return mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2


def stirling_factor(r: mp.mpf) -> mp.mpf:
    return mp.exp(-stirling_remainder(1 / r)) / mp.sqrt(2 * mp.pi)


def stirling_series(z: mp.mpf) -> mp.mpf:
    return stirling_remainder(1 / mp.sqrt(z)) / mp.sqrt(z)


def lgamma_slope(centre: mp.mpf, t: mp.mpf) -> mp.mpf:
    rise = mp.loggamma(centre + t) - mp.loggamma(centre)
    return rise / t if abs(t) > 1e-30 else mp.digamma(centre)


def packed(pair: list[mp.mpf]) -> mp.mpf:
    """The f32 whose high and low halves are the high halves of two others."""
    high, low = (struct.pack(">f", float(value))[:2] for value in pair)
    return mp.mpf(struct.unpack(">f", high + low)[0])


def lgamma_pieces() -> list[list[mp.mpf]]:
    """A row for each centre from 1/2 to 15/2 with three fraction bits, by its last five bits."""
    rows = []
    for exponent, eighths in product((1, 2, -1, 0), range(8)):
        step = 2.0**exponent / 8
        centre = mp.mpf(step * (8 + eighths))
        below = step / (2 if eighths else 4)
        slope, _ = interpolate(partial(lgamma_slope, centre), -below, step / 2, 6)
        leading = [mp.loggamma(centre), slope[0]]
        rows.append([*leading, packed(F32.split(leading)), *slope[1:]])
    return rows


def lgamma_tables() -> list[str]:
    slope, _ = interpolate(partial(lgamma_slope, mp.mpf(2)), -0.5, 0.5, 23)
    columns = [F32.array(list(column)) for column in zip(*lgamma_pieces(), strict=True)]
    return [
        "\n/// `ln Γ(2 + t) / t` for `|t| ≤ 1/2`.",
        f"pub const LGAMMA: &[f64] = &{F64.array(slope)};",
        "/// What rounding dropped from its first coefficients.",
        f"pub const LGAMMA_LOW: &[f64] = &{F64.array(F64.split(slope[:4]))};",
        "\n/// `ln Γ(c + t)` in `t`, for each `c` from 1/2 to 15/2 with three fraction bits, by",
        "/// its last five bits. After the first two coefficients comes what rounding dropped",
        "/// from them, as two bf16.",
        f"pub static LGAMMA_PIECES: Table<f32, {len(columns)}, 32> =",
        f"Table([{', '.join(columns)}]);",
    ]


def constants(form: Format) -> list[tuple[str, str, str, str, mp.mpf | None]]:
    """Each constant's name, meaning, Rust type, value and error of approximation."""
    pick = form.pick
    direct = pick(2, 4)
    tables: dict[str, tuple[str, Fit]] = {
        "ATANH": (
            "`(2 atanh(v/2) - v) / v³` in `v²`, for `|v| ≤ 0.344`.",
            interpolate(atanh_remainder, 0, 0.344**2, pick(4, 8)),
        ),
        "ZETA_TAIL": (
            "Minimax stand-ins for `B₂ⱼ / (2j)!`, given `ZETA_TERMS`.",
            zeta_tail(direct, pick(6, 15)),
        ),
        "RECIPROCAL_GAMMA": (
            "`(1 / Γ(1 + t) - 1) / (t (1 - t))` for `0 ≤ t ≤ 1`.",
            interpolate(lambda t: (mp.rgamma(1 + t) - 1) / (t * (1 - t)), 0, 1, pick(8, 14)),
        ),
        "STIRLING_FACTOR": (
            "`√a aᵃ e⁻ᵃ / Γ(1 + a)` in `1/a`, for `a ≥ 12`.",
            interpolate(stirling_factor, 0, 1 / 12, pick(4, 8)),
        ),
        "SCALED_ERFC": (
            "`(z + 4) exp(z²) erfc(z) / 2` in `(z - 4) / (z + 4)`, for `0 ≤ z ≤ 28`.",
            interpolate(scaled_erfc, -1, 0.75, pick(11, 21)),
        ),
        "TEMME": (
            "The Taylor series of `1/μ - 1/η` in `η`, where `η²/2 = μ - ln(1 + μ)`.",
            temme(pick(11, 28)),
        ),
        "STIRLING_SERIES": (
            "`x (ln Γ(x) - (x - 1/2) ln x + x - ln √(2π))` in `1/x²`, for `x ≥ 7.5`.",
            interpolate(stirling_series, 0, 1 / 7.5**2, pick(2, 7)),
        ),
        "SINC": (
            "`sin(πt) / (πt)` in `t²`, for `|t| ≤ 1/2`.",
            interpolate(lambda z: mp.sincpi(mp.sqrt(z)), 0, 0.25, pick(5, 9)),
        ),
    }
    terms_meaning = "How many terms of zeta's series are summed one by one."
    ln_sqrt_tau = mp.log(2 * mp.pi) / 2
    parts = ", ".join(map(form.literal, [ln_sqrt_tau, *form.split([ln_sqrt_tau])]))
    rows = [
        ("ZETA_TERMS", terms_meaning, "u8", str(direct), None),
        ("LN_SQRT_TAU", "`ln √(2π)`, in two parts.", "[Self; 2]", f"[{parts}]", None),
    ]
    for name, (meaning, (values, error)) in tables.items():
        rows.append((name, meaning, "&'static [Self]", f"&{form.array(values)}", error))
    return rows


def main() -> None:
    forms = {form: constants(form) for form in (F32, F64)}
    lines = [
        "//! Generated by `scripts/special_coefficients.py`. Do not edit.\n",
        "#![allow(clippy::excessive_precision)]\n",
        "use crate::math::real::{Real, Table};\n",
        "/// Polynomials list their lowest power first.",
        "pub trait Coefficients: Real {",
    ]
    for name, meaning, kind, _, _ in next(iter(forms.values())):
        lines += [f"/// {meaning}", f"const {name}: {kind};"]
    lines.append("}")
    for form, rows in forms.items():
        lines.append(f"\nimpl Coefficients for {form.name} {{")
        for name, _, kind, text, error in rows:
            if error is not None:
                lines.append(f"// Relative error before rounding: {float(error):.1e}.")
            lines.append(f"const {name}: {kind} = {text};")
        lines.append("}")
    OUTPUT.write_text("\n".join(lines + lgamma_tables()) + "\n", encoding="utf-8")
    subprocess.run(["rustfmt", "--edition", "2024", OUTPUT], check=True)


if __name__ == "__main__":
    main()

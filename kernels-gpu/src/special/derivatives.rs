//! The derivatives that no composition of operations gives accurately, or cheaply. Gradient rules
//! call them; they are not operations themselves.

use super::gamma_density::gamma_density;
use super::igamma_by_a::igamma_by_a;
use super::zeta::{zeta_times, zeta_times_rare};
use super::zeta_by_x::{zeta_by_x, zeta_by_x_edge};
use crate::function::{ForFloats, Function, function};
use crate::math::{gelu_slope_half, sigmoid_slope, sigmoid_slope_half};
use crate::math::{gelu_tanh_slope, gelu_tanh_slope_rare};
use crate::math::{pow_by_base, pow_by_base_half, pow_by_base_rare};
use crate::math::{pow_by_exponent, pow_by_exponent_half, pow_by_exponent_rare};

/// The derivative of `zeta(x, q)` by `x`.
pub static ZETA_BY_X: ForFloats = ForFloats::new([
    function!("zeta_by_x_f32", (x: f32, q: f32) -> f32, zeta_by_x | zeta_by_x_edge),
    function!("zeta_by_x_f64", (x: f64, q: f64) -> f64, zeta_by_x | zeta_by_x_edge),
]);

/// The derivative of `igamma(a, x)` by `a`.
pub static IGAMMA_BY_A: ForFloats = ForFloats::new([
    function!("igamma_by_a_f32", (a: f32, x: f32) -> f32, igamma_by_a),
    function!("igamma_by_a_f64", (a: f64, x: f64) -> f64, igamma_by_a),
]);

/// The derivative of `igamma(a, x)` by `x`.
pub static GAMMA_DENSITY: ForFloats = ForFloats::new([
    function!("gamma_density_f32", (a: f32, x: f32) -> f32, gamma_density),
    function!("gamma_density_f64", (a: f64, x: f64) -> f64, gamma_density),
]);

/// The derivative of `gelu`, as accurate as the half types need.
pub static GELU_SLOPE_HALF: Function =
    function!("gelu_slope_half", (x: f32) -> f32, gelu_slope_half);

/// The derivative of `sigmoid`. That of a composition would cancel near 0.
pub static SIGMOID_SLOPE: ForFloats = ForFloats::new([
    function!("sigmoid_slope_f32", (x: f32) -> f32, sigmoid_slope),
    function!("sigmoid_slope_f64", (x: f64) -> f64, sigmoid_slope),
]);

/// The derivative of `sigmoid`, as accurate as the half types need.
pub static SIGMOID_SLOPE_HALF: Function =
    function!("sigmoid_slope_half", (x: f32) -> f32, sigmoid_slope_half);

/// The derivative of `pow(x, y)` by `x`.
pub static POW_BY_BASE: ForFloats = ForFloats::new([
    function!("pow_by_base_f32", (x: f32, y: f32) -> f32, pow_by_base | pow_by_base_rare),
    function!("pow_by_base_f64", (x: f64, y: f64) -> f64, pow_by_base | pow_by_base_rare),
]);

/// The derivative of `pow(x, y)` by `x`, as accurate as the half types need.
pub static POW_BY_BASE_HALF: Function =
    function!("pow_by_base_half", (x: f32, y: f32) -> f32, pow_by_base_half | pow_by_base_rare);

/// The derivative of `pow(x, y)` by `y`.
pub static POW_BY_EXPONENT: ForFloats = ForFloats::new([
    function!("pow_by_exponent_f32", (x: f32, y: f32) -> f32, pow_by_exponent | pow_by_exponent_rare),
    function!("pow_by_exponent_f64", (x: f64, y: f64) -> f64, pow_by_exponent | pow_by_exponent_rare),
]);

/// The derivative of `pow(x, y)` by `y`, as accurate as the half types need.
pub static POW_BY_EXPONENT_HALF: Function = function!(
    "pow_by_exponent_half",
    (x: f32, y: f32) -> f32,
    pow_by_exponent_half | pow_by_exponent_rare
);

/// `factor * zeta(x, q)`, given that `zeta`. The derivative by `q` is such a product.
pub static ZETA_TIMES: ForFloats = ForFloats::new([
    function!(
        "zeta_times_f32",
        (x: f32, q: f32, zeta: f32, factor: f32) -> f32,
        zeta_times | zeta_times_rare
    ),
    function!(
        "zeta_times_f64",
        (x: f64, q: f64, zeta: f64, factor: f64) -> f64,
        zeta_times | zeta_times_rare
    ),
]);

/// The derivative of `gelu_tanh(x)`, given one that is right unless `gelu_tanh(x)` is subnormal.
pub static GELU_TANH_SLOPE: ForFloats = ForFloats::new([
    function!(
        "gelu_tanh_slope_f32",
        (x: f32, slope: f32) -> f32,
        gelu_tanh_slope | gelu_tanh_slope_rare
    ),
    function!(
        "gelu_tanh_slope_f64",
        (x: f64, slope: f64) -> f64,
        gelu_tanh_slope | gelu_tanh_slope_rare
    ),
]);

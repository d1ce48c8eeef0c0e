//! The elementary functions that must run at memory speed.
//!
//! Every function is branch-free, so that it vectorises on the CPU. One that returns
//! `(value, is_rare)` has a `_rare` twin, whose result replaces `value` wherever `is_rare` is set.
//!
//! The `_half` forms serve f16 and bf16. They work in f32 with a relative error under 2^-12, so
//! that their result is within 1 ulp once the caller has rounded it. The bounds in f32 and f64 are in
//! docs/accuracy.md.

mod activation;
mod arc;
#[cfg(target_arch = "x86_64")]
pub(crate) mod avx512;
mod composite;
mod constants;
mod digamma;
mod erf;
pub(crate) mod exp;
mod hyperbolic;
pub(crate) mod log;
mod pow;
pub(crate) mod real;
mod roots;
mod sigmoid;
mod trig;

pub use activation::{gelu, gelu_half, gelu_slope_half, gelu_tanh, gelu_tanh_half};
pub use activation::{gelu_tanh_slope, gelu_tanh_slope_rare};
pub use activation::{silu, silu_half, softplus, softplus_half};
pub use arc::{acos, asin, atan, atan2, atan2_half};
pub use composite::{logaddexp_f32, logaddexp_f32_rare, logaddexp_f64, logaddexp_half};
pub use composite::{xlog1py, xlog1py_half, xlogy, xlogy_half};
pub use digamma::{digamma, digamma_f32_rare, digamma_f64_rare, digamma_half};
pub use erf::{erf_f32, erf_f64, erf_half, erfc};
pub use erf::{erfinv_f32, erfinv_f64, erfinv_f64_rare, erfinv_half};
pub use exp::{exp_f32, exp_f64, exp_half, exp2, exp2_half, expm1_f32, expm1_f64, expm1_half};
pub use hyperbolic::{acosh, asinh, atanh, cosh, sinh};
pub use log::{log_f32, log_f64, log_half, log1p_f32, log1p_f64, log1p_half};
pub use log::{log2_f32, log2_f64, log2_half, log10_f32, log10_f64, log10_half};
pub use pow::{pow_by_base, pow_by_base_half, pow_by_base_rare};
pub use pow::{pow_by_exponent, pow_by_exponent_half, pow_by_exponent_rare};
pub use pow::{pow_f32, pow_f32_rare, pow_f64, pow_f64_rare, pow_half, pow_half_rare};
pub use roots::{cube, half_power, hypot, inverse_half_power, inverse_square, rsqrt};
pub use sigmoid::{sigmoid_f32, sigmoid_f64, sigmoid_half, tanh_f32, tanh_f64, tanh_half};
pub use sigmoid::{sigmoid_slope, sigmoid_slope_half};
pub use trig::{cos_f32, cos_f32_rare, cos_f64, cos_f64_rare, cos_half, cos_half_rare};
pub use trig::{sin_f32, sin_f32_rare, sin_f64, sin_f64_rare, sin_half, sin_half_rare};
pub use trig::{tan, tan_rare};

//! The elementary functions that must run at memory speed.
//!
//! Every function is branch-free, so that it vectorises on the CPU. One that returns
//! `(value, is_rare)` has a `_rare` twin, whose result replaces `value` wherever `is_rare` is set.
//!
//! The `_half` forms serve f16 and bf16. They work in f32 with a relative error under 2^-12, so
//! that their result is within 1 ulp once the caller has rounded it. In f32 and f64, `pow` is under
//! 1 ulp, the activations, `erfinv` and `digamma` are within 4, and the others within 2.

mod activation;
mod composite;
mod constants;
mod digamma;
mod erf;
pub(crate) mod exp;
mod hyperbolic;
pub(crate) mod log;
mod pow;
pub(crate) mod real;
mod sigmoid;
mod trig;

pub use activation::{gelu, gelu_half, gelu_slope_half, gelu_tanh, gelu_tanh_half};
pub use activation::{silu, silu_half, softplus, softplus_half};
pub use composite::{atanh_f32, atanh_f64, hypot, logaddexp_f32, logaddexp_f64, rsqrt};
pub use composite::{tan_f32, tan_f32_rare, tan_half, xlog1py_f32, xlog1py_f64};
pub use composite::{xlogy_f32, xlogy_f64, xlogy_half};
pub use digamma::{digamma, digamma_f32_rare, digamma_f64_rare, digamma_half};
pub use erf::{erf_f32, erf_f64, erf_half, erfinv_f32, erfinv_f64, erfinv_half};
pub use exp::{exp_f32, exp_f64, exp_half, exp2, exp2_half, expm1_f32, expm1_f64, expm1_half};
pub use hyperbolic::{acosh, asinh, cosh, sinh};
pub use log::{log_f32, log_f64, log_half, log1p_f32, log1p_f64, log1p_half};
pub use log::{log2_f32, log2_f64, log2_half, log10_f32, log10_f64, log10_half};
pub use pow::{pow_f32, pow_f32_rare, pow_f64, pow_f64_rare, pow_half, pow_half_rare};
pub use sigmoid::{sigmoid_f32, sigmoid_f64, sigmoid_half, tanh_f32, tanh_f64, tanh_half};
pub use trig::{cos_f32, cos_f32_rare, cos_f64, cos_f64_rare, cos_half, cos_half_rare};
pub use trig::{sin_f32, sin_f32_rare, sin_f64, sin_f64_rare, sin_half, sin_half_rare};

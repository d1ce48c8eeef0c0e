//! Hurwitz zeta, the incomplete gamma functions and lgamma, and the derivatives of the first two.
//!
//! Each method is written once, for both widths. Where one float is too short it carries a pair
//! of them, so the `f32` forms need no `f64` arithmetic, except for lgamma of a negative or huge number.

mod coefficients;
pub mod derivatives;
mod gamma_density;
mod igamma;
mod igamma_by_a;
mod lgamma;
pub(crate) mod pair;
mod zeta;
mod zeta_by_x;

pub use igamma::{igamma_f32, igamma_f64, igammac_f32, igammac_f64};
pub use lgamma::{lgamma_f32, lgamma_f32_rare, lgamma_f64, lgamma_f64_rare};
pub use zeta::{zeta_f32, zeta_f32_rare, zeta_f64, zeta_f64_rare};

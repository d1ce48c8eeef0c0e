//! Scatters: the rules that both devices follow, and the GPU's whole kernels.

pub mod compact;
pub mod fill;
pub mod histogram;
pub mod index;
pub mod put;
pub mod rules;
pub mod runs;
mod threads;

pub use self::threads::{ITEMS, THREADS};

//! The operations and casts. The CPU is held to independent references, and other devices to the
//! CPU's bits.

mod accuracy;
pub mod allowance;
mod casts;
mod compiler_faults;
mod docs;
mod exhaustive;
mod faults;
mod float_reference;
mod fp8;
mod fp8_reference;
pub mod inputs;
mod integer_reference;
mod narrow;
pub mod precise;
mod promotion;
mod same_bits;
mod scalars;
pub mod signature;
mod spelling;
pub mod value;

#[allow(dead_code)]
#[path = "../../../kernels-gpu/tests/math/measure.rs"]
mod measure;
#[path = "../../../kernels-gpu/tests/math/wide.rs"]
pub mod wide;

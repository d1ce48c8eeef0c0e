//! Fused calls on a device give the bits of their steps, run one by one on the CPU. A reduction
//! is one step, and so is a gradient, which is derived again over dense tensors.
//!
//! `random_cases` draws a case from each seed, and `chains` sweeps short chains of operations in
//! numbered kernels. A failure is shrunk, and printed with the way to replay it. The other tests stop at
//! their first failure, and name the seed.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `DIFFERENTIAL_FIRST` | the first seed, or kernel of the sweep |
//! | `DIFFERENTIAL_COUNT` | how many there are from that one on |
//! | `DIFFERENTIAL_SHARE` | `3/16` runs every 16th of them, starting with number 3 |
//! | `DIFFERENTIAL_SECONDS` | starts no case after this long |
//! | `RAYON_NUM_THREADS` | how many cases run at once |

#[allow(dead_code)]
#[macro_use]
#[path = "../api/support.rs"]
mod support;

mod campaign;
mod case;
mod check;
mod corners;
mod data;
mod fused;
mod generate;
mod graphs;
mod joins;
mod placement;
mod reference;
mod rows;
mod shrink;
mod sweep;

#[allow(dead_code)]
#[path = "../api/operations"]
mod operations {
    pub mod allowance;
    pub mod fp8_reference;
    pub mod inputs;
    pub mod signature;
    pub mod value;

    #[path = "../../../kernels-gpu/tests/math/measure.rs"]
    mod measure;
    #[path = "../../../kernels-gpu/tests/math/wide.rs"]
    mod wide;
}

#[path = "../api/gathers/reference.rs"]
mod gathers;
#[path = "../api/reductions/table.rs"]
mod reductions;

use stridewise::Device;

use campaign::Campaign;
use support::Outcome;

on_every_device!(random_cases, random_graphs, random_joins, corner_cases, chains);

fn random_cases(device: &Device) -> Outcome {
    Campaign::from_environment("random_cases", 400, 1)?.run(device, generate::case)
}

fn random_graphs(device: &Device) -> Outcome {
    Campaign::from_environment("random_graphs", 600, 1)?.in_turn(|seed| graphs::check(seed, device))
}

fn random_joins(device: &Device) -> Outcome {
    Campaign::from_environment("random_joins", 100, 1)?
        .in_turn(|seed| Ok(joins::check(seed, device)?))
}

fn corner_cases(device: &Device) -> Outcome {
    Campaign::from_environment("corner_cases", 1000, 1)?
        .in_turn(|number| corners::check(number, device))
}

fn chains(device: &Device) -> Outcome {
    let kernels = sweep::kernels();
    let sampling = if device.is_cuda() { 1 } else { 293 };
    Campaign::from_environment("chains", kernels.len() as u64, sampling)?
        .below(kernels.len() as u64)
        .run(device, |number| sweep::case(&kernels[number as usize]))
}

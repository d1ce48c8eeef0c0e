//! Times stridewise through its public API. `benches/gpu/run` sets the results beside the peers'.

mod fused;
mod latency;
mod lists;
mod measure;
mod models;
mod operations;
mod reduction_sweep;
mod reductions;
mod rows;
mod scans;
mod scatters;
mod sorts;
mod staged;
mod sweep;
mod timing;

use std::path::PathBuf;

use clap::Parser;
use serde_json::json;
use stridewise::Device;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Times the benchmark's rows, and checks each row's result.
#[derive(Parser)]
struct Args {
    /// The rows to run; all if none is named. With a sweep, parts of the names of its cases.
    rows: Vec<String>,
    /// cpu, cuda or cuda:N. The default is the first GPU, else the CPU.
    #[arg(long)]
    device: Option<Device>,
    /// Where to write the results.
    #[arg(long)]
    json: Option<PathBuf>,
    /// Time the steps of real models instead, by the wall clock.
    #[arg(long, group = "instead")]
    models: bool,
    /// Time many layouts, exponents and sizes instead of the rows.
    #[arg(long, group = "instead")]
    sweep: bool,
    /// Time reductions over many axes, layouts and lengths instead.
    #[arg(long, group = "instead")]
    reduction_sweep: bool,
    /// Time every operation in every dtype instead.
    #[arg(long, group = "instead")]
    operations: bool,
    /// Time twenty fused chains instead.
    #[arg(long, group = "instead")]
    fused: bool,
    /// Time AdamW and a global norm over lists of tensors instead.
    #[arg(long, group = "instead")]
    lists: bool,
    /// Time generated broadcast expressions instead, fused and in stages.
    #[arg(long, group = "instead")]
    staged: bool,
    /// Time the first use of some kernels instead. Set CUDA_CACHE_DISABLE=1 for a cold driver cache.
    #[arg(long, group = "instead")]
    first_use: bool,
}

fn is_wanted(filters: &[String], name: &str) -> bool {
    filters.is_empty() || filters.iter().any(|part| name.contains(part))
}

fn main() -> Outcome {
    let args = Args::parse();
    let device = args.device.unwrap_or_else(Device::best);
    let mut report = if args.first_use {
        json!({ "first_use_ms": latency::first_uses(&device)? })
    } else if args.reduction_sweep {
        let cases = reduction_sweep::run(&args.rows, &device)?;
        json!({ "cases": cases, "decoding": reduction_sweep::decoding(&args.rows, &device)? })
    } else if args.models {
        json!({ "cases": models::run(&args.rows, &device)? })
    } else if args.operations {
        json!({ "cases": operations::run(&args.rows, &device)? })
    } else if args.staged {
        json!({ "cases": staged::run(&device)? })
    } else if args.lists {
        json!({ "cases": lists::run(&args.rows, &device)? })
    } else if args.fused {
        json!({ "cases": fused::run(&args.rows, &device)? })
    } else if args.sweep {
        json!({ "cases": sweep::run(&args.rows, &device)?, "sizes_us": latency::sizes(&device)? })
    } else {
        json!({
            "rows": rows::run(&args.rows, &device)?,
            "small_call_us": latency::small_call_us(&device)?,
            "scalars_us": latency::scalars_us(&device)?,
            "programs_us": latency::programs_us(&device)?,
        })
    };
    report["device"] = device.name().into();
    if let Some(path) = args.json {
        std::fs::write(path, serde_json::to_string_pretty(&report)?)?;
    }
    Ok(())
}

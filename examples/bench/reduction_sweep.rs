//! Looks for cliffs beside the rows of reductions. Each case is written out with its layout, so
//! that `benches/gpu/reduction_sweep.py` can time PyTorch on the very same operand.

use serde_json::{Value, json};
use stridewise::DType::{BF16, F32};
use stridewise::{Device, Expr, Result, View};

use crate::timing::{Data, median_ms, per_call_us};

const BYTES: usize = 256 << 20;
const CHANNELS_LAST: [usize; 4] = [0, 3, 1, 2];

/// A sum over `axes` of a row-major tensor of `shape` whose axes are then put in `order`.
struct Case {
    name: String,
    shape: Vec<usize>,
    order: Vec<usize>,
    axes: Vec<usize>,
}

fn cases(len: usize) -> Vec<Case> {
    let mut cases = Vec::new();
    for (parity, sizes) in [("even", [96, 56, 112]), ("odd", [97, 55, 113])] {
        let shape = [&[len / sizes.iter().product::<usize>()][..], &sizes].concat();
        for (layout, order) in [("row-major", [0, 1, 2, 3]), ("channels-last", CHANNELS_LAST)] {
            for subset in 1..16 {
                let axes: Vec<_> = (0..4).filter(|axis| subset >> axis & 1 == 1).collect();
                let is_permuted = !axes.iter().map(|&axis| order[axis]).is_sorted();
                let kind = if is_permuted { "permuted" } else { layout };
                let digits: String = axes.iter().map(usize::to_string).collect();
                let name = format!("{kind}-{parity}/{digits}");
                cases.push(Case { name, shape: shape.clone(), order: order.into(), axes });
            }
        }
    }
    for power in 0..=24 {
        for (parity, reduced) in [("even", 1 << power), ("odd", ((3 << power) / 4) | 1)] {
            if parity == "odd" && power < 2 {
                continue;
            }
            let rest = len / reduced;
            for (kind, shape, axis) in
                [("rows", [rest, reduced], 1), ("columns", [reduced, rest], 0)]
            {
                let name = format!("{kind}-{parity}/{reduced}");
                cases.push(Case { name, shape: shape.into(), order: vec![0, 1], axes: vec![axis] });
            }
        }
    }
    cases
}

pub fn run(filters: &[String], device: &Device) -> Result<Vec<Value>> {
    let (mut data, mut results) = (Data::new(device), Vec::new());
    for dtype in [F32, BF16] {
        let pool = data.uniform(&[BYTES / dtype.size()], dtype, (-4.0, 4.0))?;
        let copy_rate =
            2.0 * BYTES as f64 / median_ms(device, 5, || pool.to_device(device).map(drop))?;
        let is_wanted = |case: &Case| crate::is_wanted(filters, &case.name);
        for Case { name, shape, order, axes } in cases(pool.len()).into_iter().filter(is_wanted) {
            let x = pool
                .slice(0, ..shape.iter().product::<usize>())?
                .reshape(&shape)?
                .permute(&order)?;
            let ms = median_ms(device, 5, || x.sum(&axes[..]).eval().map(drop))?;
            let bytes =
                (x.len() + x.sum(&axes[..]).shape()?.iter().product::<usize>()) * dtype.size();
            let of_copy = bytes as f64 / ms / copy_rate;
            println!("{name:28} {dtype:4} {ms:7.3} ms {:4.0}% of copy speed", 100.0 * of_copy);
            results.push(json!({
                "name": name, "dtype": dtype.name(), "shape": shape, "order": order, "axes": axes,
                "ms": ms, "of_copy": of_copy,
            }));
        }
    }
    Ok(results)
}

/// The few rows of a language model's decoding step, where the host's time counts too.
pub fn decoding(filters: &[String], device: &Device) -> Result<Vec<Value>> {
    type Formula = for<'a> fn(&'a View<'a>) -> Expr<'a>;
    let formulas: [(_, Formula); 4] = [
        ("sum", |x| x.sum(1)),
        ("argmax", |x| x.argmax(1)),
        ("softmax", |x| x.softmax(1)),
        ("rms_norm", |x| x.rms_norm(1, 1, 1e-6)),
    ];
    let mut results = Vec::new();
    for shape in [4096, 131_072].into_iter().flat_map(|len| [1, 8, 64].map(|rows| [rows, len])) {
        let x = Data::new(device).uniform(&shape, BF16, (-4.0, 4.0))?;
        for (name, formula) in
            formulas.into_iter().filter(|(name, _)| crate::is_wanted(filters, name))
        {
            let us = per_call_us(device, 1000, || formula(&x.view()).eval().map(drop))?;
            println!("{name:8} {shape:?} {us:.1} us");
            results.push(json!({ "name": name, "shape": shape, "us": us }));
        }
    }
    Ok(results)
}
